package org.pgtandem.internal.source;

import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.Problem;

/**
 * A fault of releases 15.0 to 15.5, 16.0 and 16.1. Where a row is older than a column that was added with a default,
 * they send null as that column's old value. Without a key the row is then not found, and its DELETE is lost.
 */
public final class MissingDefaults {
    private MissingDefaults() {}

    /** @param keyless the OIDs of the tables whose rows are found by all their values; asked for only on such a release */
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
                                "this release of the source sends wrong old rows for " + Lists.some(affected),
                                "Each has no key, and a column that was added with a default. PostgreSQL 15.6 and 16.2 have the fix.",
                                "Update the source, give the table a primary key, or run VACUUM FULL on it. Then `pgtandem resync` it, if it is replicated already."));
    }
}
