package org.pgtandem.internal.sink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.MoneyText;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.Tuple;
import org.pgtandem.internal.source.decode.TupleBuilder;
import org.pgtandem.internal.util.JsonObject;

/**
 * Converts the jsonl row events of one table into row changes for a write batch.
 *
 * @param money the columns that contain money. Their text is converted to the C locale, which pgtandem's sessions use
 *     for {@code lc_monetary}
 */
record RowDecoder(List<String> columns, Map<String, MoneyText> money) {
    RowChange change(JsonObject event) {
        Lsn commit = event.parsed("lsn", Lsn::parse);
        return switch (event.text("op")) {
            case "delete" -> RowChange.of('D', oldRow(event), null, commit);
            case "update" ->
                RowChange.of('U', event.objectOrNull("old") == null ? null : oldRow(event), newRow(event), commit);
            default -> RowChange.of('I', null, newRow(event), commit);
        };
    }

    /**
     * Decodes the old row, which may have only the key's columns. The other columns become null, as pgoutput sends
     * them.
     */
    private Tuple oldRow(JsonObject event) {
        return tuple(event.object("old"), (tuple, column) -> tuple.addNull());
    }

    /** Decodes the new row, which must have every column except the TOAST values that the event lists as unchanged. */
    private Tuple newRow(JsonObject event) {
        List<String> unchanged = event.textArray("unchanged");
        return tuple(event.object("new"), (tuple, column) -> {
            if (!unchanged.contains(column)) {
                throw new JsonObject.Malformed("It has no value for column " + Sql.readable(column) + ".");
            }
            tuple.addUnchanged();
        });
    }

    /** @param addAbsent adds the value for a column that the event omits */
    private Tuple tuple(JsonObject values, BiConsumer<TupleBuilder, String> addAbsent) {
        byte[][] texts = new byte[columns.size()][];
        int length = 0;
        for (int index = 0; index < texts.length; index++) {
            String value = values.textOrNull(columns.get(index));
            if (value != null) {
                MoneyText type = money.get(columns.get(index));
                texts[index] = (type == null ? value : type.toCLocale(value)).getBytes(UTF_8);
                length += texts[index].length;
            }
        }
        TupleBuilder tuple = new TupleBuilder(texts.length, length);
        int absent = 0;
        for (int index = 0; index < texts.length; index++) {
            if (texts[index] != null) {
                tuple.add(texts[index]);
            } else if (values.has(columns.get(index))) {
                tuple.addNull();
            } else {
                addAbsent.accept(tuple, columns.get(index));
                absent++;
            }
        }
        if (texts.length - absent != values.names().size()) {
            throw new JsonObject.Malformed("It has a column that its table's definition lacks.");
        }
        return tuple.build();
    }
}
