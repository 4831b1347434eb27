package org.pgtandem.internal.mapping;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.decode.Tuple;
import org.pgtandem.model.Mask;

/** The rules that decide which columns are masked, without a server. */
class MasksTest {
    private static final long USERS = 100;
    private static final TableName NAME = new TableName("public", "users");
    private static final Map<Integer, String> COLUMNS = Map.of(1, "id", 2, "email", 3, "city");

    /** What has been saved, as copies, by pattern and column. */
    private final Map<String, TrackedMask> saved = new LinkedHashMap<>();

    /**
     * Columns are renamed, added and dropped at random, and the masks see only some of those definitions. Names are never
     * used twice here: without the DDL, two columns that have swapped names cannot be told apart.
     */
    @Property(tries = 300, seed = "15")
    void aColumnStaysMaskedThroughAnyRenamesAndRestarts(@ForAll Random random) {
        Masks masks = masksFor(Mask.withHash("users", "email"));
        Map<Integer, String> columns = new TreeMap<>(COLUMNS);
        Map<Integer, String> seen = COLUMNS;
        for (int step = 4; step < 20; step++) {
            int number = 1 + random.nextInt(step);
            if (number != 2 && random.nextInt(3) == 0) {
                columns.remove(number);
            } else {
                columns.put(columns.containsKey(number) ? number : step, "column" + step);
            }
            if (random.nextBoolean()) {
                seen = Map.copyOf(columns);
                masks.learn(USERS, NAME, List.of(), seen);
            }
            if (random.nextInt(4) == 0) {
                masks = restarted();
            }

            List<String> masked = masked(masks, USERS, List.copyOf(columns.values()), seen, Set.of());

            assertThat(masked).contains(columns.get(2));
            if (seen.equals(columns)) {
                assertThat(masked).hasSize(1);
            }
        }
    }

    @Test
    void aChildTableGetsItsParentsMasks() {
        Masks masks = masksFor(Mask.withNull("users", "email"));
        Map<Integer, String> reordered = Map.of(1, "email", 2, "id");

        masks.learn(200, new TableName("public", "admins"), List.of(USERS), reordered);
        masks.learn(300, new TableName("public", "others"), List.of(), reordered);

        assertThat(masks.covers(200, "email")).isTrue();
        assertThat(masks.covers(200, "id")).isFalse();
        assertThat(masks.masksAnyColumnOf(300)).isFalse();
    }

    @Test
    void aComputedColumnGetsTheMaskOfItsInputsThatShowsLeast() {
        Masks masks = masksFor(Mask.withHash("users", "email"), Mask.withConstant("users", "city", "x"));

        masks.derive(List.of(
                new ColumnDependents.Generated(USERS, "both", 4, List.of("email", "city")),
                new ColumnDependents.Generated(USERS, "clear", 5, List.of("id"))));

        assertThat(apply(
                        restarted(),
                        Map.of(1, "id", 2, "email", 3, "city", 4, "both", 5, "clear"),
                        "1",
                        "a",
                        "b",
                        "ab",
                        "2"))
                .startsWith("1")
                .endsWith("x", "x", "2");
    }

    @Test
    void aColumnOfUnknownOriginIsMaskedBesideAMaskedOne() {
        Masks masks = masksFor(Mask.withNull("users", "email"));

        assertThat(masked(masks, USERS, List.of("id", "email", "gone"), COLUMNS, Set.of("gone")))
                .containsExactly("email", "gone");
    }

    @Test
    void aHashIsHmacSha256OfTheValue() {
        // Test case 2 of RFC 4231, whose key is "Jefe".
        assertThat(apply(
                        masksFor(Mask.withHash("users", "email")),
                        COLUMNS,
                        "1",
                        "what do ya want for nothing?",
                        "Rome"))
                .containsExactly("1", "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843", "Rome");
    }

    private Masks masksFor(Mask... given) {
        saved.clear();
        Stream.of(given).map(TrackedMask::of).forEach(this::save);
        Masks masks = restarted();
        masks.learn(USERS, NAME, List.of(), COLUMNS);
        return masks;
    }

    private Masks restarted() {
        return new Masks(
                saved.values().stream().map(MasksTest::copy).toList(), this::save, () -> "Jefe".getBytes(UTF_8));
    }

    private void save(TrackedMask mask) {
        saved.put(mask.pattern() + " " + mask.column(), copy(mask));
    }

    private static TrackedMask copy(TrackedMask mask) {
        return new TrackedMask(
                mask.pattern(),
                mask.column(),
                mask.method(),
                mask.replacement(),
                new HashSet<>(mask.names()),
                new HashSet<>(mask.tables()),
                new HashSet<>(mask.columns()));
    }

    private static RowTransform transform(
            Masks masks, long oid, List<String> columns, Map<Integer, String> seen, Set<String> untraceable) {
        return RowTransform.masking(masks.maskingsOf(
                new TableVersion(oid, NAME, columns, seen, Set.copyOf(seen.values()), untraceable),
                column -> UnaryOperator.identity()));
    }

    private static List<String> masked(
            Masks masks, long oid, List<String> columns, Map<Integer, String> seen, Set<String> untraceable) {
        RowTransform transform = transform(masks, oid, columns, seen, untraceable);
        return IntStream.range(0, columns.size())
                .filter(transform::masks)
                .mapToObj(columns::get)
                .toList();
    }

    private static List<String> apply(Masks masks, Map<Integer, String> columns, String... values) {
        Tuple row = transform(masks, USERS, List.copyOf(new TreeMap<>(columns).values()), columns, Set.of())
                .apply(Tuple.of(values));
        return IntStream.range(0, row.size()).mapToObj(row::describe).toList();
    }
}
