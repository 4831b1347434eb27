package org.pgtandem.output;

import java.util.Optional;

/**
 * A message from {@code pg_logical_emit_message}, which any role on the source may have written. Only the library
 * implements this interface, and later releases may add methods.
 */
public interface LogicalMessage {
    /** Returns the message's transaction, or empty if the message is not transactional. */
    Optional<Transaction> transaction();

    WalPosition position();

    String prefix();

    byte[] content();

    /** Returns the content as text, if it is valid UTF-8. */
    Optional<String> text();
}
