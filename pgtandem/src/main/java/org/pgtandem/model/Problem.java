package org.pgtandem.model;

import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * An error, obstacle or warning. Like a PostgreSQL error, it has a message and optionally a detail and a hint.
 * Instances are immutable.
 *
 * <p>A problem never contains a password.
 */
public final class Problem {
    private final String message;
    private final @Nullable String detail;
    private final @Nullable String hint;
    private final @Nullable String table;
    private final @Nullable String key;
    private final @Nullable String position;
    private final @Nullable Conflict conflict;

    private Problem(
            String message,
            @Nullable String detail,
            @Nullable String hint,
            @Nullable String table,
            @Nullable String key,
            @Nullable String position,
            @Nullable Conflict conflict) {
        this.conflict = conflict;
        this.message = message;
        this.detail = detail;
        this.hint = hint;
        this.table = table;
        this.key = key;
        this.position = position;
    }

    /** Creates a problem. The message should be one line that names the object and its side, source or target. */
    public static Problem of(String message, @Nullable String detail, @Nullable String hint) {
        return new Problem(message, detail, hint, null, null, null, null);
    }

    /**
     * Returns a copy that refers to a table and, where they are known, to a row's key and a commit LSN on the source.
     */
    public Problem at(@Nullable String table, @Nullable String key, @Nullable String position) {
        return new Problem(message, detail, hint, table, key, position, conflict);
    }

    /** Returns a copy that has the given conflict as its cause. */
    public Problem causedBy(Conflict conflict) {
        return new Problem(message, detail, hint, table, key, position, conflict);
    }

    public String message() {
        return message;
    }

    /** Returns sentences that explain the cause. */
    public Optional<String> detail() {
        return Optional.ofNullable(detail);
    }

    /** Returns the fix or the next command to run, as sentences or SQL. */
    public Optional<String> hint() {
        return Optional.ofNullable(hint);
    }

    public Optional<String> table() {
        return Optional.ofNullable(table);
    }

    /** Returns the affected row's key, such as {@code (id)=(4711)}. */
    public Optional<String> key() {
        return Optional.ofNullable(key);
    }

    /** Returns the commit LSN of the source transaction. */
    public Optional<String> position() {
        return Optional.ofNullable(position);
    }

    /** Returns the conflicting rows and their transaction, if a conflict is the cause. */
    public Optional<Conflict> conflict() {
        return Optional.ofNullable(conflict);
    }

    /** Returns the message, followed on indented lines by the detail, a conflict's rows and the hint. */
    @Override
    public String toString() {
        return message
                + indented("detail", detail)
                + indented("source row", conflict().flatMap(Conflict::sourceRow).orElse(null))
                + indented("target row", conflict().flatMap(Conflict::targetRow).orElse(null))
                + indented("hint", hint);
    }

    private static String indented(String label, @Nullable String text) {
        return text == null ? "" : "\n  " + label + ": " + text.replace("\n", "\n    ");
    }
}
