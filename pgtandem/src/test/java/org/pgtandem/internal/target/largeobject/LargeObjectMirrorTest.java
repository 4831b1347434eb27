package org.pgtandem.internal.target.largeobject;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.target.globals.OwnClusters;
import org.pgtandem.internal.target.globals.Sides;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;

class LargeObjectMirrorTest extends OwnClusters {
    private static final String OBJECTS = """
            SELECT oid, md5(lo_get(oid)), lomowner::regrole, obj_description(oid, 'pg_largeobject'), ARRAY(
                SELECT concat_ws(' ', grantee::regrole, privilege_type, is_grantable) FROM aclexplode(coalesce(lomacl, acldefault('L', lomowner))) ORDER BY 1)
            FROM pg_largeobject_metadata ORDER BY 1
            """;

    /** Empty, small, of several parts, with a hole in the middle, and nothing but a hole. */
    private static final String SHAPES = """
            SELECT lo_create(1), lo_from_bytea(2, 'two'), lo_from_bytea(3, convert_to(repeat('0123456', 700000), 'UTF8'));
            SELECT lo_from_bytea(4, '\\x000100'); SELECT lo_put(4, 900000, '\\x0200');
            SELECT lo_create(5); SELECT lo_truncate64(lo_open(5, 131072), 1048576);
            """;

    private static LargeObjectMirror mirror(Sides sides, String role) {
        PgConnection target = sides.openTarget(role);
        target.inTransaction(() -> OwnSchema.TARGET_FORMAT.createIfMissing(target));
        return new LargeObjectMirror(sides.openSource(role), target, Sides.EVERYTHING);
    }

    private static List<LargeObjectDigest> digests(PgConnection connection) {
        List<LargeObjectDigest> all = new ArrayList<>();
        new LargeObjectDigests(connection).forEach(all::add);
        return all;
    }

    private static void addMover(Sides sides) {
        sides.onBoth("CREATE ROLE mover LOGIN CREATEROLE");
        sides.target.sql("GRANT CREATE ON DATABASE " + sides.target.name() + " TO mover");
    }

    @ParameterizedTest
    @CsvSource({"13,18,postgres", "18,13,postgres", "13,18,mover", "18,13,mover"})
    void followsEveryKindOfChange(String from, String to, String role) {
        try (Sides sides = between(from, to)) {
            addMover(sides);
            sides.source.sql("CREATE ROLE app LOGIN; CREATE ROLE other; GRANT app, other TO mover");
            sides.source
                    .as("app")
                    .sql(SHAPES + "COMMENT ON LARGE OBJECT 2 IS 'it''s'; GRANT SELECT ON LARGE OBJECT 3 TO PUBLIC");
            LargeObjectMirror mirror = mirror(sides, role);
            assertThat(mirror.synchronize()).isEqualTo(5);
            sides.assertSame(OBJECTS);
            assertThat(mirror.refresh()).isZero();
            for (String change : List.of(
                    "SELECT lo_put(3, 4000000, 'x')",
                    "SELECT lo_truncate64(lo_open(3, 131072), 4096)",
                    "SELECT lo_unlink(1)",
                    "SELECT lo_from_bytea(4000000000, 'new'); ALTER LARGE OBJECT 4000000000 OWNER TO app",
                    "COMMENT ON LARGE OBJECT 2 IS NULL",
                    "ALTER LARGE OBJECT 4 OWNER TO other",
                    "REVOKE ALL ON LARGE OBJECT 3 FROM PUBLIC; GRANT UPDATE ON LARGE OBJECT 3 TO other WITH GRANT OPTION")) {
                sides.source.sql(change);
                assertThat(mirror.refresh()).as(change).isEqualTo(1);
                sides.assertSame(OBJECTS);
            }
            sides.target.sql("SELECT lo_put(2, 0, 'T'), lo_unlink(5)");
            assertThat(mirror.refresh()).isEqualTo(2);
            sides.assertSame(OBJECTS);
        }
    }

    @Test
    void seesAWriteThatWasUncommittedDuringTheFirstCall() {
        try (Sides sides = between("13", "18");
                OpenConnection writer = sides.source.connect()) {
            sides.source.sql("SELECT count(lo_from_bytea(n, 'old')) FROM generate_series(1, 1200) n");
            writer.sql("BEGIN; SAVEPOINT inner_one; SELECT lo_put(1100, 0, 'new')");
            LargeObjectMirror mirror = mirror(sides, "postgres");
            assertThat(mirror.synchronize()).isEqualTo(1200);
            writer.sql("COMMIT");
            assertThat(mirror(sides, "postgres").refresh()).isEqualTo(1);
            sides.assertSame(OBJECTS);
            assertThat(digests(sides.openTarget("postgres")))
                    .hasSize(1200)
                    .isEqualTo(digests(sides.openSource("postgres")));
        }
    }

    @Test
    void aStoredWatchSuspectsOnlyWhatWasWrittenUntilItIsVoid() {
        try (Sides sides = between("13", "18")) {
            sides.source.sql("CREATE ROLE before; SELECT lo_from_bytea(1, 'one'), lo_from_bytea(2, 'two')");
            mirror(sides, "postgres").synchronize();
            PgConnection source = sides.openSource("postgres");
            PgConnection target = sides.openTarget("postgres");
            Supplier<Optional<List<Long>>> suspects = () ->
                    LargeObjectChanges.load(source, target, Sides.EVERYTHING).flatMap(LargeObjectChanges::candidates);
            sides.source.sql("SELECT lo_put(2, 0, 'T')");
            assertThat(suspects.get()).contains(List.of(2L));

            sides.source.sql("ALTER ROLE before RENAME TO after");
            assertThat(suspects.get()).isEmpty();
            assertThat(mirror(sides, "postgres").refresh()).isEqualTo(1);
            assertThat(suspects.get()).contains(List.of());

            sides.target.sql("UPDATE pgtandem.large_object_watches SET source_xmin = source_xmin - (1::int8 << 32)");
            assertThat(suspects.get()).isEmpty();
        }
    }

    @Test
    void leavesTheTargetsOwnAloneUntilTheyAreAdopted() {
        try (Sides sides = between("18", "13")) {
            sides.target.sql("SELECT lo_from_bytea(7, 'own'), lo_from_bytea(8, 'own')");
            LargeObjectMirror mirror = mirror(sides, "postgres");
            assertThat(mirror.synchronize()).isZero();
            sides.source.sql("SELECT lo_from_bytea(7, 'theirs')");
            assertThatThrownBy(mirror::synchronize)
                    .isInstanceOf(PgtandemException.class)
                    .hasMessageContaining("OIDs of the source's: 7");
            assertThat(sides.target.sql("SELECT encode(lo_get(7) || lo_get(8), 'escape')"))
                    .isEqualTo("ownown");

            mirror.registerAllAsCopies();
            assertThat(mirror.synchronize()).isEqualTo(2);
            sides.assertSame(OBJECTS);
        }
    }

    @Test
    void reportsWhatOurRoleMayNotDo() {
        try (Sides sides = between("13", "18")) {
            addMover(sides);
            sides.onBoth("CREATE ROLE app");
            sides.source.sql("SELECT lo_from_bytea(7, 'private'); ALTER LARGE OBJECT 7 OWNER TO app");
            LargeObjectMirror mirror = mirror(sides, "mover");
            assertThatThrownBy(mirror::synchronize)
                    .isInstanceOf(PgtandemException.class)
                    .hasMessageContaining("may not read large objects 7");
            sides.source.sql("GRANT app TO mover");
            assertThatThrownBy(mirror::synchronize)
                    .isInstanceOf(PgtandemException.class)
                    .hasMessageContaining("our role on the target may not");
            sides.target.sql("GRANT app TO mover");
            assertThat(mirror.synchronize()).isEqualTo(1);
            sides.assertSame(OBJECTS);
        }
    }

    @Test
    void digestsGoByTheBytesHoweverTheyAreStoredOrRead() {
        try (Sides sides = between("13", "18")) {
            sides.onBoth("CREATE ROLE app LOGIN");
            sides.source.as("app").sql(SHAPES);
            sides.target.as("app").sql(SHAPES + "SELECT lo_put(5, 5000, '\\x0000')");
            List<LargeObjectDigest> originals = digests(sides.openSource("postgres"));
            assertThat(digests(sides.openTarget("app"))).isEqualTo(originals);
            assertThat(digests(sides.openTarget("postgres"))).isEqualTo(originals);

            sides.target.sql(
                    "SELECT lo_put(1, 0, '\\x00'), lo_put(3, 4899999, 'x'), lo_put(4, 0, '\\x010000'); COMMENT ON LARGE OBJECT 5 IS 'new'");
            Iterator<LargeObjectDigest> copies =
                    digests(sides.openTarget("app")).iterator();
            assertThat(originals.stream()
                            .map(original -> String.join(",", original.differencesIn(copies.next(), Sides.EVERYTHING))))
                    .containsExactly("content", "", "content", "content", "comment");
        }
    }

    @Test
    void nothingEchoesFromATargetThatIsAlsoASource() {
        try (Sides sides = between("18", "18")) {
            Pair back = new Pair(/* source= */ sides.target, /* target= */ sides.source);
            back.replicate("CREATE TABLE t (id int PRIMARY KEY)");
            back.stop();
            sides.source.sql(
                    "CREATE ROLE app LOGIN; SELECT lo_create(7); ALTER LARGE OBJECT 7 OWNER TO app; GRANT SELECT ON LARGE OBJECT 7 TO PUBLIC;"
                            + "COMMENT ON LARGE OBJECT 7 IS 'a; b'; COMMENT ON DATABASE " + sides.source.name()
                            + " IS 'shop'");
            LargeObjectMirror mirror = mirror(sides, "postgres");
            sides.target.sql("SELECT pg_create_logical_replication_slot('echo', 'test_decoding')");
            assertThat(sides.globals("postgres", "postgres", Sides.EVERYTHING).synchronize())
                    .isEmpty();
            assertThat(mirror.synchronize()).isEqualTo(1);
            assertThat(
                            sides.target.sql(
                                    "SELECT DISTINCT split_part(data, ':', 1) FROM pg_logical_slot_get_changes('echo', NULL, NULL) WHERE data ~ '^table'"))
                    .isEqualTo("table pgtandem.large_object_watches\ntable pgtandem.large_objects");
        }
    }
}
