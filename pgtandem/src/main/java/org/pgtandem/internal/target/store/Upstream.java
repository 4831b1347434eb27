package org.pgtandem.internal.target.store;

import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.model.Problem;

/**
 * Detects replication loops, in which rows, DDL and sequence values would return to the database that they came from.
 *
 * <p>The upstream of a database is the set of databases whose changes reach it, directly or through others. Each
 * subscription stores the upstream of its source, so a database's upstream can be read from its own subscriptions.
 */
public final class Upstream {
    private Upstream() {}

    /** Returns a problem if the target's changes already reach the source. */
    public static Optional<Problem> findLoop(PgConnection source, PgConnection target) {
        List<String> upstream = of(source);
        return upstream.isEmpty()
                        || !upstream.contains(DatabaseIdentity.of(target).key())
                ? Optional.empty()
                : Optional.of(
                        Problem.of(
                                "the target already replicates to the source, directly or through other databases",
                                "Changes would be replicated in an endless loop.",
                                "Drop a subscription of that chain first. To reverse a subscription, use `pgtandem cutover --reverse`."));
    }

    /**
     * Stores the source's current upstream with the subscription. This must be repeated, because subscriptions further
     * upstream can be created and dropped.
     */
    public static void save(PgConnection source, PgConnection target, String id) {
        List<String> upstream = of(source);
        target.update(
                "UPDATE pgtandem.subscription SET upstream = ? WHERE id = ? AND upstream <> ?::text[]",
                upstream,
                id,
                upstream);
    }

    private static List<String> of(PgConnection connection) {
        boolean readable = connection.queryBoolean("""
                SELECT has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
                FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = 'pgtandem' AND relname = 'subscription'
                """);
        return readable ? connection.queryStrings("""
                SELECT DISTINCT unnest(upstream || concat(source_system, '/', source_database))
                FROM pgtandem.subscription WHERE phase IN ('CREATING', 'RUNNING') ORDER BY 1
                """) : List.of();
    }
}
