package org.pgtandem.internal.target.follow;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.pgtandem.internal.schema.RandomDdl;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OrdinaryOwner;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** Random DDL and rows, followed from the catalog. {@code -Dfollow.seeds=N} tries more seeds, and {@code -Dfollow.first=N} others. */
class RandomMigrationsTest {
    /** Inserts a row into each table, and updates another. */
    private static final String WRITES = """
            DO $writes$ DECLARE name regclass; BEGIN
            FOR name IN SELECT oid FROM pg_class WHERE relkind = 'r' AND relnamespace::regnamespace::text !~ '^(pg|info)' LOOP
                BEGIN EXECUTE format('INSERT INTO %1$s (id, a) SELECT 100 + count(*), ''3'' FROM %1$s', name); EXCEPTION WHEN OTHERS THEN NULL; END;
                BEGIN EXECUTE format('UPDATE ONLY %s SET b = ''4'' WHERE id > 100', name); EXCEPTION WHEN OTHERS THEN NULL; END;
            END LOOP; END $writes$""";

    static LongStream seeds() {
        long first = Long.getLong("follow.first", 1);
        return LongStream.range(first, first + Long.getLong("follow.seeds", 4));
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void theTargetEndsWithTheSameSchemaAndRows(long seed) {
        try (OrdinaryOwner sides = new OrdinaryOwner(seed % 4 == 0 ? Servers.OLDEST_SOURCE : Servers.NEWEST_SOURCE)) {
            Pair pair = sides.pair;
            RandomDdl ddl = new RandomDdl(seed);
            run(
                    sides.admin.source,
                    List.of(
                            "CREATE ROLE ann",
                            "CREATE ROLE bob",
                            "GRANT ann, bob TO ordinary",
                            "GRANT ALL ON SCHEMA public TO ann, bob"));
            run(pair.source, ddl.creations(150));
            pair.start();
            pair.await();
            for (int round = 0; round < 3; round++) {
                boolean asBacklog = (seed + round) % 2 == 0;
                if (asBacklog) {
                    pair.stop();
                }
                run(
                        pair.source,
                        Stream.generate(() -> Stream.concat(ddl.changes(6).stream(), Stream.of(WRITES)))
                                .limit(10)
                                .flatMap(each -> each)
                                .toList());
                if (asBacklog) {
                    pair.start();
                }
                pair.assertCatchesUp();
            }
            pair.assertSameSchemaAfterDrop();
        }
    }

    /** Many random statements make no sense for the schema as it is. The server's refusal of those is ignored. */
    private static void run(Db db, List<String> statements) {
        db.sql("SET search_path = public, s1, s2;"
                + statements.stream()
                        .map(sql -> "DO $do$BEGIN EXECUTE $sql$" + sql
                                + "$sql$; EXCEPTION WHEN OTHERS THEN NULL; END$do$;\n")
                        .collect(joining()));
    }
}
