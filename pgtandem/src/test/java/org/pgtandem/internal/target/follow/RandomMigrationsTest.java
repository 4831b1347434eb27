package org.pgtandem.internal.target.follow;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.LongStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.pgtandem.internal.schema.RandomDdl;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OrdinaryOwner;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Random DDL and rows, with and without event triggers. {@code -Dfollow.seeds=N} tries more seeds, and {@code -Dfollow.first=N}
 * others. Each round is one transaction, so that a seed always shows the same catalogs. With {@code -Dfollow.apart=true}
 * each statement commits by itself, and the catalog is also read in between.
 */
class RandomMigrationsTest {
    private static final Logger LOG = LoggerFactory.getLogger(RandomMigrationsTest.class);

    /** Inserts a row into each table, and updates the earlier ones. */
    private static final String WRITES = """
            DO $writes$ DECLARE name regclass; BEGIN
            FOR name IN SELECT oid FROM pg_class WHERE relkind = 'r' AND relnamespace::regnamespace::text !~ '^(pg|info)' ORDER BY 1 LOOP
                BEGIN EXECUTE format('INSERT INTO %1$s (id, a) SELECT 100 + count(*), ''3'' FROM %1$s', name); EXCEPTION WHEN OTHERS THEN NULL; END;
                BEGIN EXECUTE format('UPDATE ONLY %s SET b = ''4'' WHERE id > 100', name); EXCEPTION WHEN OTHERS THEN NULL; END;
            END LOOP; END $writes$""";

    /** Shows values by their columns' names, since a restored child table can have its columns in another order. */
    private static final String ROWS = """
            SELECT format('SELECT %1$L, to_jsonb(whole) FROM ONLY %1$s whole ORDER BY 2', oid::regclass) FROM pg_class
            WHERE relkind = 'r' AND relnamespace::regnamespace::text !~ '^(pg|info)' ORDER BY 1 \\gexec
            """;

    static LongStream seeds() {
        long first = Long.getLong("follow.first", 1);
        return LongStream.range(first, first + Long.getLong("follow.seeds", 3));
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void withoutTriggersTheTargetEndsWithTheSameSchemaAndRows(long seed) {
        migrate(seed, sides -> sides.pair);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void withTriggersToo(long seed) {
        migrate(seed, sides -> sides.admin);
    }

    private static void migrate(long seed, Function<OrdinaryOwner, Pair> choice) {
        try (OrdinaryOwner sides = new OrdinaryOwner(Servers.NEWEST_SOURCE)) {
            Pair pair = choice.apply(sides);
            RandomDdl ddl = new RandomDdl(seed);
            run(sides.admin.source, List.of("CREATE ROLE ann", "CREATE ROLE bob"));
            run(pair.source, ddl.creations(150));
            pair.replicate("");
            for (int round = 0; round < 3; round++) {
                boolean asBacklog = (seed + round) % 2 == 0;
                if (asBacklog) {
                    pair.stop();
                }
                List<String> statements = new ArrayList<>();
                for (int part = 0; part < 10; part++) {
                    statements.addAll(ddl.changes(6));
                    statements.add(WRITES);
                }
                run(pair.source, statements);
                if (asBacklog) {
                    pair.start();
                }
                pair.await();
                assertThat(pair.target.sql(ROWS)).isEqualTo(pair.source.sql(ROWS));
                assertThat(pair.target.sequences()).isEqualTo(pair.source.sequences());
            }
            pair.stop();
            pair.subscription().drop();
            // A restored dump is no model here, since its NOT NULL constraints can get other names.
            assertThat(pair.target.dump().lines())
                    .containsExactlyInAnyOrderElementsOf(
                            pair.source.dump().lines().toList());
        }
    }

    /** Many random statements make no sense for the schema as it is. The server's refusal of those is ignored. */
    private static void run(Db db, List<String> statements) {
        String script = statements.stream()
                .map(sql -> "SELECT * FROM pg_temp.attempt($sql$" + sql + "$sql$);\n")
                .collect(joining());
        LOG.debug(
                "the source ran:\n{}",
                db.sql("""
                CREATE FUNCTION pg_temp.attempt(statement text) RETURNS SETOF text LANGUAGE plpgsql AS
                'BEGIN EXECUTE statement; RETURN NEXT left(statement, 200); EXCEPTION WHEN OTHERS THEN END';
                SET search_path = public, s1, s2;
                """ + (Boolean.getBoolean("follow.apart") ? script : "BEGIN;" + script + "COMMIT")));
    }
}
