package org.pgtandem.model;

import java.util.List;
import java.util.Locale;
import java.util.Optional;

/**
 * A change from the source that cannot be applied to the target, because of the target's rows, constraints or
 * privileges. Rows are written as {@code (id, note)=(7, paid)}, with long values abbreviated.
 *
 * @param transaction the id of the source transaction
 * @param changes a summary of that transaction as far as it is known, such as {@code 2 INSERT public.orders}
 * @param sourceRow the new row, or for a delete the old row's key; empty for a TRUNCATE
 * @param targetRow the target's row that conflicts or was to be changed; empty if there is none or it cannot be read
 */
public record Conflict(
        Kind kind, long transaction, List<String> changes, Optional<String> sourceRow, Optional<String> targetRow) {
    /** The cause of a conflict. Later releases may add kinds. */
    public enum Kind {
        /** The target already has a row with the inserted key. */
        INSERT_EXISTS,
        /** The target does not have the updated row. */
        UPDATE_MISSING,
        /** Another row on the target already has a value that must be unique. */
        UNIQUE_COLLISION,
        /** The target does not have the deleted row. This never blocks replication. */
        DELETE_MISSING,
        /** A constraint, a data type or a trigger rejects the row. */
        CONSTRAINT,
        /** A privilege is missing, or row-level security applies. */
        PERMISSION,
        /** The target rejects the change for any other reason. */
        OTHER;

        /** Returns the name as the command line prints it, such as {@code insert_exists}. */
        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    public Conflict {
        changes = List.copyOf(changes);
    }
}
