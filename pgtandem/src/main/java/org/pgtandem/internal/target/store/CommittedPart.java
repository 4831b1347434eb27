package org.pgtandem.internal.target.store;

/**
 * Identifies a part of one table's changes in a batch that was written through several connections in parallel.
 *
 * @param table the table's OID on the source
 * @param parts the number of parts into which the table's keys were divided, or 1 if this part is the whole table
 */
public record CommittedPart(long table, int part, int parts) {}
