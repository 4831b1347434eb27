package org.pgtandem.internal.mapping;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.source.decode.Message;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.Tuple;
import org.pgtandem.model.Mask;

class RowTransformTest {
    private static final String SECRET = "secret";
    private static final String NULL = "null";
    private static final String UNCHANGED = "unchanged";
    private static final long TABLE = 4711;
    private static final Lsn COMMIT = Lsn.parse("1/AB");
    private static final Optional<Masking> TO_NULL = Optional.of(masking(Mask.Method.NULL));

    /** One column of a change. A masked column's values begin with {@link #SECRET}, and no other's do. */
    record Cell(Optional<Mask.Method> method, String before, String after) {}

    /** The four forms of pgoutput's row messages: the message's type, and the letter of its old row if it has one. */
    enum Form {
        INSERT('I', ""),
        UPDATE('U', ""),
        UPDATE_OF_KEY('U', "K"),
        DELETE('D', "O");

        final char type;
        final String oldRow;

        Form(char type, String oldRow) {
            this.type = type;
            this.oldRow = oldRow;
        }
    }

    @Property(tries = 300, seed = "15")
    void onlyMaskedValuesChangeAndNoByteOfThemRemains(@ForAll("rows") List<Cell> cells, @ForAll Form form)
            throws IOException {
        RowChange change = change(form, cells);

        RowChange masked = transformOf(cells).apply(change);

        assertThat(new String(masked.message().bytes(), ISO_8859_1)).doesNotContain(SECRET);
        // Buffered changes are read back from their messages, so the message must say the same as the tuples.
        for (RowChange each : List.of(masked, RowChange.read(masked.message(), COMMIT, masked.lsnOrXid()))) {
            assertThat(List.of(each.verb(), each.table(), each.commit(), each.lsnOrXid()))
                    .isEqualTo(List.of(change.verb(), TABLE, COMMIT, 7L));
            assertThat(texts(each.before()))
                    .isEqualTo(change.before() == null ? List.of() : expected(cells, Cell::before));
            assertThat(texts(each.after()))
                    .isEqualTo(change.after() == null ? List.of() : expected(cells, Cell::after));
        }
    }

    @Property(tries = 100, seed = "15")
    void aSnapshotsRowIsMaskedAsAnInsertIs(@ForAll("rows") List<Cell> cells) throws IOException {
        Tuple row = change(Form.INSERT, cells).keyTuple();

        assertThat(texts(transformOf(cells).apply(row))).isEqualTo(expected(cells, Cell::after));
    }

    @Test
    void theIdentityReturnsWhatItIsGiven() throws IOException {
        RowChange change = change(Form.UPDATE_OF_KEY, List.of(new Cell(Optional.empty(), "1", "2")));
        RowTransform unmasked = RowTransform.masking(List.of(Optional.empty()));

        assertThat(unmasked).isSameAs(RowTransform.IDENTITY);
        assertThat(unmasked.apply(change)).isSameAs(change);
        assertThat(unmasked.apply(change.keyTuple())).isSameAs(change.keyTuple());
        assertThat(unmasked.selectList(List.of("id", "Note"))).isEqualTo("\"id\", \"Note\"");
    }

    @Test
    void masksFailWhereTheyCouldMissAValue() {
        RowTransform transform = RowTransform.masking(List.of(Optional.empty(), TO_NULL));

        assertThatThrownBy(() -> transform.apply(Tuple.of(SECRET))).isInstanceOf(IllegalStateException.class);
        assertThatThrownBy(() -> transform.selectList(List.of("id", "email")))
                .isInstanceOf(IllegalStateException.class);
    }

    @Provide
    Arbitrary<List<Cell>> rows() {
        Arbitrary<String> values = Arbitraries.oneOf(
                Arbitraries.of(NULL, UNCHANGED),
                Arbitraries.strings().numeric().withChars('é').ofMaxLength(30));
        return Combinators.combine(Arbitraries.of(Mask.Method.class).optional(0.5), values, values)
                .as((method, before, after) -> method.isEmpty()
                        ? new Cell(method, before, after)
                        : new Cell(
                                method,
                                isPresent(before) ? SECRET + before : before,
                                isPresent(after) ? SECRET + after : after))
                .list()
                .ofMinSize(1)
                .ofMaxSize(12);
    }

    private static boolean isPresent(String value) {
        return !value.equals(NULL) && !value.equals(UNCHANGED);
    }

    private static String replacementOf(Mask.Method method, String value) {
        return method == Mask.Method.HASH ? "#".repeat(value.length() * 2) : "";
    }

    private static Masking masking(Mask.Method method) {
        return new Masking(
                method, value -> replacementOf(method, new String(value, UTF_8)).getBytes(UTF_8));
    }

    private static RowTransform transformOf(List<Cell> cells) {
        return RowTransform.masking(cells.stream()
                .map(cell -> cell.method().map(RowTransformTest::masking))
                .toList());
    }

    private static List<String> expected(List<Cell> cells, Function<Cell, String> value) {
        return cells.stream()
                .map(cell -> cell.method()
                        .filter(unused -> isPresent(value.apply(cell)))
                        .map(method -> method == Mask.Method.NULL ? NULL : replacementOf(method, value.apply(cell)))
                        .orElse(value.apply(cell)))
                .toList();
    }

    private static List<String> texts(@Nullable Tuple row) {
        return row == null
                ? List.of()
                : IntStream.range(0, row.size()).mapToObj(row::describe).toList();
    }

    private static RowChange change(Form form, List<Cell> cells) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream message = new DataOutputStream(bytes);
        message.writeByte(form.type);
        message.writeInt((int) TABLE);
        if (!form.oldRow.isEmpty()) {
            writeRow(message, form.oldRow, cells.stream().map(Cell::before).toList());
        }
        if (form != Form.DELETE) {
            writeRow(message, "N", cells.stream().map(Cell::after).toList());
        }
        return RowChange.read(Message.at(bytes.toByteArray(), 0), COMMIT, 7);
    }

    private static void writeRow(DataOutputStream message, String letter, List<String> values) throws IOException {
        message.writeBytes(letter);
        message.writeShort(values.size());
        for (String value : values) {
            message.writeByte(isPresent(value) ? 't' : value.charAt(0));
            if (isPresent(value)) {
                message.writeInt(value.getBytes(UTF_8).length);
                message.write(value.getBytes(UTF_8));
            }
        }
    }
}
