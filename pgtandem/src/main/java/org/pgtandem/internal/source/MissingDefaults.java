package org.pgtandem.internal.source;

import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.Problem;

/**
 * Detects a bug in PostgreSQL 15.0 to 15.5, 16.0 and 16.1. If a row is older than a column that was added with a
 * default, these releases send null as that column's old value. In a table without a key the row is then not found, and
 * its DELETE is lost.
 */
public final class MissingDefaults {
    private MissingDefaults() {}

    /**
     * Returns a problem that names the affected tables, if there are any.
     *
     * @param keyless supplies the OIDs of the tables whose rows are identified by all their values; called only on an
     *     affected release
     */
    public static Optional<Problem> problem(PgConnection source, Supplier<List<Long>> keyless) {
        if (source.major() < 15
                || source.major() > 16
                || source.queryLong("SELECT current_setting('server_version_num')::int % 100")
                        >= (source.major() == 15 ? 6 : 2)) {
            return Optional.empty();
        }
        List<String> affected = source.queryStrings(
                "SELECT DISTINCT attrelid::regclass::text FROM pg_attribute WHERE attrelid = ANY (?::oid[]) AND atthasmissing AND NOT attisdropped ORDER BY 1",
                keyless.get());
        return affected.isEmpty()
                ? Optional.empty()
                : Optional.of(
                        Problem.of(
                                "this release of the source sends wrong old rows for " + Lists.abbreviate(affected),
                                "Each has no key, and a column that was added with a default. PostgreSQL 15.6 and 16.2 have the fix.",
                                "Update the source, give the table a primary key, or run VACUUM FULL on it. Then `pgtandem resync` it, if it is replicated already."));
    }
}
