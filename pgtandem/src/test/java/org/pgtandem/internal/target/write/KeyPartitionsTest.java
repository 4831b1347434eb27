package org.pgtandem.internal.target.write;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.internal.target.write.Changes.Special.NULL;
import static org.pgtandem.internal.target.write.Changes.Special.UNCHANGED;

import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.StringLength;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.source.decode.RowChange;

class KeyPartitionsTest {
    @Property(tries = 500, seed = "1")
    void aKeyHasTheSamePartInTextAndInBinaryForm(
            @ForAll short small,
            @ForAll int medium,
            @ForAll long large,
            @ForAll long uuidBits,
            @ForAll @StringLength(max = 20) String text,
            @ForAll @IntRange(min = 1, max = 64) int parts) {
        String uuid = new UUID(large, uuidBits).toString();
        KeyPartitions keys = keyedBy("smallint", "integer", "bigint", "uuid", "text", "date");
        RowChange asText = Changes.insert(1, List.of(small, medium, large, uuid, text, "2000-01-02", "x"));
        RowChange asBinary = Changes.delete(
                1,
                List.of(
                        Changes.binary(small, 2),
                        Changes.binary(medium, 4),
                        Changes.binary(large, 8),
                        HexFormat.of().parseHex(uuid.replace("-", "")),
                        text.getBytes(UTF_8),
                        Changes.binary(1, 4),
                        NULL));
        assertThat(keys.partOf(asText, parts)).isBetween(0, parts - 1).isEqualTo(keys.partOf(asBinary, parts));
    }

    /** A release must skip the same rows that the release before it recorded as committed. */
    @Example
    void storedPartNumbersNeverChange() {
        assertThat(Stream.of(0L, 127L, 128L, 1000L, -1L, -129L, Long.MAX_VALUE, Long.MIN_VALUE)
                        .map(number -> partOf(keyedBy("bigint"), 5, number)))
                .containsExactly(0, 0, 1, 2, 4, 3, 0, 4);
        assertThat(partOf(keyedBy("uuid"), 7, "12345678-1234-1234-1234-1234567890ad"))
                .isEqualTo(6);
        assertThat(partOf(keyedBy("text"), 1000, "né")).isEqualTo(474);
        assertThat(partOf(keyedBy("character varying(9)"), 1000, "ab")).isEqualTo(195);
        assertThat(partOf(keyedBy("integer", "date", "text"), 1000, 256, "2020-01-01", "a"))
                .isEqualTo(99);
    }

    @Example
    void changesCanBeDividedOnlyIfEveryRowStaysInItsPart() {
        KeyPartitions keys = keyedBy("text");
        RowChange insert = Changes.insert(1, List.of("a", "x"));
        assertThat(keys.canDivide(List.of(
                        insert,
                        Changes.update(1, null, List.of("a", UNCHANGED)),
                        Changes.update(1, List.of("a", "x"), List.of("a", "y")),
                        Changes.delete(1, List.of("a", NULL)))))
                .isTrue();
        assertThat(keys.canDivide(List.of(insert, Changes.update(1, List.of("a", NULL), List.of("b", "x")))))
                .isFalse();
        assertThat(keys.canDivide(List.of(insert, Changes.update(1, null, List.of(UNCHANGED, "x")))))
                .isFalse();
    }

    @Example
    void aTableNeedsAKeyColumnOfAKnownTypeToBeDivided() {
        assertThat(keyedBy().canDivide(List.of(Changes.insert(1, List.of("x")))))
                .isFalse();
        assertThat(keyedBy("numeric").canDivide(List.of(Changes.insert(1, List.of("1.0", "x")))))
                .isFalse();
    }

    private static int partOf(KeyPartitions keys, int parts, Object... key) {
        return keys.partOf(
                Changes.insert(1, Stream.concat(Stream.of(key), Stream.of("x")).toList()), parts);
    }

    /** For a table with key columns of these types, and then one other column. */
    private static KeyPartitions keyedBy(String... types) {
        List<Column> columns = new ArrayList<>();
        for (String type : Stream.concat(Stream.of(types), Stream.of("text")).toList()) {
            int number = columns.size() + 1;
            columns.add(new Column(
                    "c" + number, number, "", 0, type, type, Column.Generation.WRITTEN, false, "=", false, "", ""));
        }
        List<String> key =
                columns.stream().limit(types.length).map(Column::name).toList();
        Table table = new Table(
                1, new TableName("public", "t"), false, false, 'd', columns, key, "", false, new Table.Storage(1, ""));
        return new KeyPartitions(TableLayout.of(table, 18, List.of()));
    }
}
