package org.pgtandem.output;

import java.util.Optional;

/**
 * An object that a DDL command created, altered, renamed or dropped. Only the library implements this interface, and later
 * releases may add methods and kinds.
 */
public interface ObjectChange {
    /** Returns the kind in lower case, such as {@code index} or {@code materialized view}. */
    String kind();

    /**
     * Returns the qualified name before the command, quoted for SQL. The name of a part, such as an index or a constraint,
     * follows that of its table or type. The result is empty if the command created the object.
     */
    Optional<String> nameBefore();

    /** Returns the name after the command. The result is empty if the command dropped the object. */
    Optional<String> nameAfter();

    /**
     * Returns the definition after the command, as the server prints it: a view's query, a default's expression, an index's
     * whole statement. A stream with masks removes its literals. The result is empty if the object has none, and may be if
     * the command left it as it was.
     */
    Optional<String> definition();
}
