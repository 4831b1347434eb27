package org.pgtandem.internal.target.extension;

import java.util.List;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;

/** Sets a sequence of an extension to the source's value. */
final class ExtensionSequence {
    private static final String OUT_OF_RANGE = "22003";

    private record Value(long last, boolean called) {
        boolean isAheadOf(Value other) {
            return last > other.last || (last == other.last && called && !other.called);
        }
    }

    private ExtensionSequence() {}

    /**
     * Sets the target's sequence, and describes how it still differs. Call it inside a transaction on the target.
     *
     * @param shared whether the target has rows of its own that may have used the sequence. If so, it is never set to a
     *     lower value
     */
    static List<String> copy(PgConnection source, PgConnection target, RelationPair sequences, boolean shared) {
        if (sequences.copy().isEmpty() || sequences.original().isServerBound()) {
            return List.of();
        }
        ExtensionRelation copy = sequences.copy().get();
        if (!sequences.original().readable() || !copy.readable()) {
            return List.of("our role may not read it on the " + (copy.readable() ? "source" : "target"));
        }
        Value wanted = read(source, sequences.original());
        Value present = read(target, copy);
        // A sequence that is ahead also stays so if the versions differ, because the target's script may have used more
        // values.
        if (wanted.equals(present) || ((shared || !sequences.haveSameVersion()) && present.isAheadOf(wanted))) {
            return List.of();
        }
        boolean set = target.tryInSavepoint(
                "SELECT setval(" + copy.oid() + ", " + wanted.last() + ", " + wanted.called() + ")",
                DatabaseException.INSUFFICIENT_PRIVILEGE,
                OUT_OF_RANGE);
        return set ? List.of() : List.of("our role may not set it to " + wanted.last() + " on the target");
    }

    private static Value read(PgConnection connection, ExtensionRelation sequence) {
        return connection
                .queryUnprepared(
                        "SELECT last_value, is_called FROM " + sequence.name().sql(),
                        row -> new Value(row.number(1), row.flag(2)))
                .get(0);
    }
}
