package org.pgtandem.testing;

import java.util.regex.Pattern;

/** A mistake in a test's own SQL that no change to the database can cure, so that waiting is pointless. */
final class InvalidSql extends IllegalStateException {
    // A missing table, column or function is not among these, because replication may yet create it.
    private static final Pattern ERROR = Pattern.compile(
            "ERROR: +(syntax error at|unterminated |column reference \\S+ is ambiguous)|error: invalid command");

    private InvalidSql(String message) {
        super(message);
    }

    /** Throws if an error from psql or the driver reports such a mistake. */
    static void throwIfReportedBy(String error) {
        if (ERROR.matcher(error).find()) {
            throw new InvalidSql(error);
        }
    }
}
