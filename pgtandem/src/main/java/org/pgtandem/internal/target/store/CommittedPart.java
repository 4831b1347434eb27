package org.pgtandem.internal.target.store;

/**
 * Some of one table's changes in a batch that was spread over several connections.
 *
 * @param table its OID on the source
 * @param parts into how many its keys were divided; 1 for the whole table
 */
public record CommittedPart(long table, int part, int parts) {}
