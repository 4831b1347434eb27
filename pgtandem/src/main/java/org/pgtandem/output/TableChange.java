package org.pgtandem.output;

import java.util.Optional;

/**
 * What a DDL command did to one streamed table. Only the library implements this interface, and later releases may add
 * methods.
 */
public interface TableChange {
    /** Returns the table's {@linkplain TableDefinition#id id}. */
    long id();

    /** Returns the table before the command. The result is empty if the command created it, or brought it into the stream. */
    Optional<TableStructure> before();

    /** Returns the table after the command. The result is empty if the command dropped it. */
    Optional<TableStructure> after();
}
