package org.pgtandem.internal.stream;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.pgtandem.model.Mask;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.Change;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.output.TableChange;
import org.pgtandem.output.TableStructure;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.Streams;

/** What a plugin can tell of a change of the schema without reading SQL. */
class StructuredChangesTest {
    @Test
    void idsTellARenameFromADropAndAnAdd() {
        try (Streams streams = new Streams("CREATE TABLE t (id int PRIMARY KEY, a text, email varchar(9))")) {
            long oid = Long.parseLong(streams.source.sql("SELECT 't'::regclass::oid"));
            streams.catchUp(StreamOptions.builder().mask(Mask.withHash("t", "email")));
            streams.source.sql("""
                    ALTER TABLE t RENAME a TO b; INSERT INTO t VALUES (1);
                    ALTER TABLE t DROP b, ADD b text; INSERT INTO t VALUES (2);
                    ALTER TABLE t RENAME TO u; DROP TABLE u; CREATE TABLE u (id int)
                    """);
            Recorder recorder = streams.catchUp();

            List<TableChange> tables = recorder.all(SchemaChange.class).stream()
                    .flatMap(change -> change.tables().stream())
                    .toList();
            assertThat(tables)
                    .extracting(table -> textOf(table.before()) + " > " + textOf(table.after()))
                    .containsExactly(
                            "t 1:id 2:a 3:email* > t 1:id 2:b 3:email*",
                            "t 1:id 2:b 3:email* > t 1:id 3:email* 4:b",
                            "t 1:id 3:email* 4:b > u 1:id 3:email* 4:b",
                            "u 1:id 3:email* 4:b > none",
                            "none > u 1:id");
            assertThat(tables).extracting(table -> table.id() == oid).containsExactly(true, true, true, true, false);
            assertThat(tables.get(0).after().orElseThrow().columns())
                    .extracting(TableStructure.Column::type)
                    .containsExactly("integer", "text", "text");
            assertThat(rowsOf(recorder)).containsExactly("INSERT 1:id 2:b 3:email", "INSERT 1:id 3:email 4:b");
            assertThat(recorder.all(Change.class)).allMatch(row -> row.table().id() == oid);
        }
    }

    @Test
    void otherObjectsComeWithTheirNamesAndDefinitions() {
        try (Streams streams = new Streams("CREATE TABLE t (a int); CREATE VIEW v AS TABLE t")) {
            streams.catchUp();
            streams.source.sql("""
                    CREATE INDEX x ON t (a); ALTER TABLE t ALTER a SET NOT NULL, ALTER a SET DEFAULT 7;
                    ALTER VIEW v RENAME TO "W"; DROP INDEX x
                    """);
            assertThat(streams.catchUp().all(SchemaChange.class).stream().flatMap(change -> change.objects().stream()))
                    .extracting(object -> String.join(
                            "|",
                            object.kind(),
                            object.nameBefore().orElse(""),
                            object.nameAfter().orElse(""),
                            object.definition().orElse("")))
                    .containsExactly(
                            "index||public.t.x|CREATE INDEX x ON public.t USING btree (a)",
                            "column|public.t.a|public.t.a|integer NOT NULL",
                            "default||public.t.a|7",
                            "view|public.v|public.\"W\"|",
                            "index|public.t.x||");
        }
    }

    @Test
    void withoutEventTriggersTheIdsAreCertainOrASnapshotFollows() {
        try (Streams streams = new Streams("CREATE TABLE t (id int PRIMARY KEY, a text, b text)")) {
            streams.catchUp(StreamOptions.builder().ddl(RunOptions.Ddl.OFF));
            streams.source.sql("""
                    ALTER TABLE t RENAME a TO c; INSERT INTO t VALUES (1);
                    ALTER TABLE t RENAME b TO a; ALTER TABLE t ADD b int; INSERT INTO t VALUES (2);
                    ALTER TABLE t DROP c; INSERT INTO t VALUES (3)
                    """);
            assertThat(rowsOf(streams.catchUp()))
                    .containsExactly("INSERT 1:id 2:c 3:b", "INSERT 1:id 2:c 3:a 4:b", "INSERT 1:id 3:a 4:b");

            streams.source.sql("TRUNCATE t; ALTER TABLE t DROP b, ADD b int; INSERT INTO t VALUES (4)");
            assertThat(rowsOf(streams.catchUp()))
                    .containsExactly("superseded INSERT 1:id 3:a 5:b", "SNAPSHOT 1:id 3:a 5:b");
        }
    }

    private static List<String> rowsOf(Recorder recorder) {
        return recorder.all(Change.class).stream()
                .map(row -> row.table().columns().stream()
                        .map(column -> column.id() + ":" + column.name())
                        .collect(joining(" ", (row.isSuperseded() ? "superseded " : "") + row.kind() + " ", "")))
                .toList();
    }

    private static String textOf(Optional<TableStructure> structure) {
        return structure
                .map(table -> table.columns().stream()
                        .map(column -> column.id() + ":" + column.name() + (column.isMasked() ? "*" : ""))
                        .collect(joining(" ", table.name() + " ", "")))
                .orElse("none");
    }
}
