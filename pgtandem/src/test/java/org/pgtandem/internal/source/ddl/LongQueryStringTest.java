package org.pgtandem.internal.source.ddl;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.Change;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** DDL in a query string that is larger than any row that the heap takes. */
class LongQueryStringTest {
    /** Parts end inside the three bytes of a character, and inside a literal that looks like DDL. */
    private static final String QUERY = """
            SELECT format(
                'CREATE TABLE "円" (id int PRIMARY KEY); SELECT FROM length($x$%s$x$); INSERT INTO "円" VALUES (1);'
                    || 'COMMENT ON TABLE t IS %L; CREATE TABLE made AS VALUES (length(%L))',
                repeat('円; DROP TABLE t; ', 2300000), repeat('円', 400000), repeat('x', 1100000)) \\gexec
            ALTER TABLE t ADD later int;
            """;

    @ParameterizedTest
    @EnumSource(names = {"OLDEST_SOURCE", "NEWEST_SOURCE"})
    void aRunAndAStreamFindItsStatements(Servers source) {
        try (Pair pair = new Pair(source)) {
            pair.replicate("CREATE TABLE t (id int PRIMARY KEY)");
            statementsFrom(pair);

            pair.source.sql(QUERY);

            pair.assertCatchesUp();
            assertThat(pair.target.sql("SELECT obj_description('t'::regclass) = repeat('円', 400000)"))
                    .isEqualTo("t");
            assertThat(statementsFrom(pair))
                    .satisfiesExactly(
                            statement -> assertThat(statement).isEqualTo("CREATE TABLE \"円\" (id int PRIMARY KEY)"),
                            statement -> assertThat(statement)
                                    .isEqualTo("COMMENT ON TABLE t IS '" + "円".repeat(400000) + "'"),
                            statement -> assertThat(statement).contains("\"made\" (\"column1\" integer)"),
                            statement -> assertThat(statement).isEqualTo("ALTER TABLE t ADD later int"));
        }
    }

    private static List<String> statementsFrom(Pair pair) {
        List<String> statements = new ArrayList<>();
        OutputPlugin plugin = new OutputPlugin() {
            @Override
            public void row(Change change) {}

            @Override
            public void ddl(SchemaChange change) {
                statements.add(change.statement().or(change::script).orElseThrow());
            }
        };
        try (Replication stream = ChangeStream.from(pair.source.uri())
                .start(StreamOptions.builder().once(true).build(), plugin)) {
            Streams.join(stream);
        }
        return statements;
    }
}
