package org.pgtandem.internal.target.write;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.internal.target.write.Changes.Special.NULL;

import java.util.List;
import java.util.Objects;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.lifecycle.AfterContainer;
import net.jqwik.api.lifecycle.BeforeContainer;
import org.pgtandem.internal.pg.BinaryType;
import org.pgtandem.internal.pg.CopyWriter;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.source.decode.Tuple;

/** A server reads back what {@link CopyText}, {@link CopyBinary} and {@link ColumnArray} encode. */
@SuppressWarnings("NullAway.Init")
class ValueEncodingTest {
    /** Of a row's three columns, the second is not written. */
    private static final int[] WRITTEN = {0, 2};

    private static ScratchDatabase database;

    @BeforeContainer
    static void createTable() {
        database = new ScratchDatabase();
        database.connection().execute("CREATE TABLE public.t (number serial, first text, last text)");
    }

    @AfterContainer
    static void dropDatabase() {
        database.close();
    }

    @Property(tries = 100, seed = "1")
    void copyInTextFormatKeepsEveryValue(@ForAll("tables") List<List<Object>> rows) {
        CopyWriter output = beginCopy(CopyText.options(database.connection()));
        rows.forEach(row -> CopyText.writeRow(output, Changes.tuple(row), WRITTEN));
        assertCopied(output, rows);
    }

    @Property(tries = 100, seed = "2")
    void copyInBinaryFormatKeepsEveryValue(@ForAll("tables") List<List<Object>> rows) {
        CopyWriter output = beginCopy("FORMAT binary");
        CopyBinary.writeHeader(output);
        rows.forEach(row -> CopyBinary.writeRow(output, inBinaryForm(row), WRITTEN));
        CopyBinary.writeTrailer(output);
        assertCopied(output, rows);
    }

    @Property(tries = 100, seed = "3")
    void anArrayKeepsEveryValue(@ForAll("tables") List<List<Object>> rows) {
        ColumnArray first = new ColumnArray(BinaryType.TEXT);
        ColumnArray last = new ColumnArray(BinaryType.BYTEA);
        for (List<Object> row : rows) {
            first.add(Changes.tuple(row), 0);
            last.add(Changes.tuple(row), 2);
        }
        assertThat(database.connection()
                        .query(
                                "SELECT unnest(?), convert_from(unnest(?), 'UTF8')",
                                ValueEncodingTest::read,
                                first,
                                last))
                .isEqualTo(written(rows));
    }

    @Example
    void anArrayTakesValuesInBinaryForm() {
        ColumnArray array = new ColumnArray(BinaryType.INT8);
        List<Long> numbers = List.of(Long.MIN_VALUE, -1L, 0L, 256L, Long.MAX_VALUE);
        numbers.forEach(number -> array.add(Changes.tuple(List.of(Changes.binary(number, 8))), 0));
        assertThat(database.connection().queryLongs("SELECT unnest(?)", array)).isEqualTo(numbers);
    }

    /** Values are made of what COPY and arrays treat specially, and a few are longer than a packet. */
    @Provide
    Arbitrary<List<List<Object>>> tables() {
        Arbitrary<Object> text = Arbitraries.of(
                        "\\", "\t", "\n", "\r", "\\N", "\\.", "NULL", "\"", ",", "{", "é", "😀", "n", "\b")
                .list()
                .ofMaxSize(4)
                .map(pieces -> String.join("", pieces));
        Arbitrary<Object> value = Arbitraries.frequencyOf(
                net.jqwik.api.Tuple.of(24, text),
                net.jqwik.api.Tuple.of(5, Arbitraries.<Object>just(NULL)),
                net.jqwik.api.Tuple.of(1, Arbitraries.<Object>just("long\t".repeat(14_000))));
        return value.list().ofSize(3).list().ofMinSize(1).ofMaxSize(6);
    }

    private static CopyWriter beginCopy(String options) {
        database.connection().execute("DELETE FROM public.t");
        return new CopyWriter(database.connection(), "COPY public.t (first, last) FROM STDIN (" + options + ")");
    }

    private static void assertCopied(CopyWriter output, List<List<Object>> rows) {
        assertThat(output.finish()).isEqualTo(rows.size());
        assertThat(database.connection()
                        .query("SELECT first, last FROM public.t ORDER BY number", ValueEncodingTest::read))
                .isEqualTo(written(rows));
    }

    private static Tuple inBinaryForm(List<Object> row) {
        return Changes.tuple(row.stream()
                .map(value -> value instanceof String text ? text.getBytes(UTF_8) : value)
                .toList());
    }

    private static List<List<Object>> written(List<List<Object>> rows) {
        return rows.stream().map(row -> List.of(row.get(0), row.get(2))).toList();
    }

    private static List<Object> read(Row row) {
        return List.of(
                Objects.<Object>requireNonNullElse(row.textOrNull(1), NULL),
                Objects.<Object>requireNonNullElse(row.textOrNull(2), NULL));
    }
}
