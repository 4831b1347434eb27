package org.pgtandem.internal.target.write;

import static java.util.stream.Collectors.joining;

import java.math.BigInteger;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.UserCode;

/**
 * Checks that a table which pgtandem writes with its own privileges has gained no code since its {@link TableCode} was
 * read. The table's owner can add code at any time, from a session on the target or from code attached to another
 * table.
 *
 * <p>The check compares a fingerprint of the catalog rows that attach code. One statement checks all the tables of a
 * batch.
 *
 * @param catalogs together with {@code objects}, the relations and types whose catalog rows the fingerprint covers
 */
record NewCodeGuard(Table table, List<String> catalogs, List<String> objects, BigInteger fingerprint) {
    /**
     * Selects, from the objects that {@link UserCode} has reached, those to which code can be attached, with their
     * owners.
     */
    static final String WATCHED = """
            SELECT catalog, object, owner FROM reached, LATERAL (
                SELECT relowner FROM pg_class WHERE catalog IN ('pg_class'::regclass, @KEY@) AND oid = object AND relkind IN ('r', 'p', 'c')
                UNION ALL SELECT typowner FROM pg_type WHERE catalog = 'pg_type'::regclass AND oid = object) owners (owner)
            """.replace("@KEY@", UserCode.KEY_AND_TYPES);

    /**
     * Computes the fingerprint as a sum of hashes, so the fingerprint of several tables is the sum of their
     * fingerprints. It covers names too, because pgtandem's statements refer to objects by name.
     */
    private static final String FINGERPRINT = """
            (SELECT coalesce(sum(hashtextextended(concat(object, ' ', fact) COLLATE "C", @SEED@)), 0) FROM @WATCHED@, LATERAL (
                SELECT CASE catalog WHEN 'pg_type'::regclass THEN object::regtype::text ELSE object::regclass::text END
                UNION ALL SELECT refobjid::text FROM pg_depend WHERE catalog <> 'pg_type'::regclass AND classid = 'pg_class'::regclass AND objid = object
                UNION ALL SELECT objid::text FROM pg_depend
                    WHERE catalog = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass AND refobjid = object AND deptype IN ('a', 'i')
                    AND CASE classid
                        WHEN 'pg_trigger'::regclass THEN (SELECT tgenabled IN ('A', 'R') AND @USERS_TRIGGER@ FROM pg_trigger WHERE oid = objid)
                        WHEN 'pg_rewrite'::regclass THEN (SELECT ev_enabled IN ('A', 'R') FROM pg_rewrite WHERE oid = objid)
                        ELSE classid NOT IN ('pg_type'::regclass, 'pg_publication_rel'::regclass) END
                UNION ALL SELECT xmin::text FROM pg_type WHERE catalog = 'pg_type'::regclass AND oid = object
                UNION ALL SELECT oid::text FROM pg_constraint WHERE catalog = 'pg_type'::regclass AND contypid = object
                UNION ALL SELECT oid::text FROM pg_cast WHERE catalog = 'pg_type'::regclass AND castsource = ANY (ARRAY[25, 1042, 1043, object]::oid[])
                    AND object IN (castsource, casttarget)) facts (fact))
            """.replace("@USERS_TRIGGER@", UserCode.IS_USER_TRIGGER)
            .replace("@SEED@", "'" + ThreadLocalRandom.current().nextLong() + "'::int8");

    private static final String OF_PARAMETERS = fingerprintOf("unnest(?::oid[], ?::oid[]) watched (catalog, object)");

    /** A statement whose cast fails if the fingerprint differs. The error stops the rest of the pipeline. */
    private static final String REQUIRE_SAME =
            "SELECT CASE WHEN fingerprint = ?::numeric THEN '0' ELSE 'a table was altered, so pgtandem reads its definition again' END::int FROM "
                    + OF_PARAMETERS + " found (fingerprint)";

    /**
     * Returns the SQL expression for the fingerprint of some objects.
     *
     * @param watched a FROM item with the columns {@code catalog} and {@code object}
     */
    static String fingerprintOf(String watched) {
        return FINGERPRINT.replace("@WATCHED@", watched);
    }

    /**
     * Adds statements that fail if one of the tables has changed. They first take the lock that a write would take
     * anyway, so that the tables cannot change after the check.
     */
    static void addAll(Pipeline pipeline, List<NewCodeGuard> guards) {
        if (guards.isEmpty()) {
            return;
        }
        pipeline.add(lockStatement(guards.stream().map(NewCodeGuard::table).toList()));
        pipeline.add(
                REQUIRE_SAME,
                null,
                guards.stream()
                        .map(NewCodeGuard::fingerprint)
                        .reduce(BigInteger.ZERO, BigInteger::add)
                        .toString(),
                guards.stream().flatMap(guard -> guard.catalogs.stream()).toList(),
                guards.stream().flatMap(guard -> guard.objects.stream()).toList());
    }

    /** Locks the table, and returns whether its fingerprint is unchanged. Call it inside a transaction. */
    boolean lockAndCheck(PgConnection target) {
        target.execute(lockStatement(List.of(table)));
        return target.queryBoolean(
                "SELECT " + OF_PARAMETERS + " = ?::numeric", catalogs, objects, fingerprint.toString());
    }

    static String lockStatement(List<Table> tables) {
        return tables.stream().map(Table::fromItem).collect(joining(", ", "LOCK TABLE ", " IN ROW EXCLUSIVE MODE"));
    }
}
