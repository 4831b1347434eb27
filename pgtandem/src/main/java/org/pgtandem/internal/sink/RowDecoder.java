package org.pgtandem.internal.sink;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.function.ToIntFunction;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.MoneyText;
import org.pgtandem.internal.source.decode.Message;
import org.pgtandem.internal.source.decode.RowChange;

/** Turns a row's line back into the change that the source sent, which is what a batch takes. */
final class RowDecoder {
    private RowDecoder() {}

    /** @param money the columns that hold any, which is rewritten for our sessions' lc_monetary */
    static RowChange change(JsonEvent event, List<String> columns, Map<String, MoneyText> money) {
        JsonEvent before = event.objectOrNull("old");
        byte type = (byte) typeOf(event.op());
        ByteArrayOutputStream bytes = new ByteArrayOutputStream(256);
        try (DataOutputStream message = new DataOutputStream(bytes)) {
            message.writeInt(0); // The table's OID on the source, which the format does not have.
            if (before != null || type == 'D') {
                message.writeByte('K');
                writeTuple(message, event.object("old"), columns, money, column -> 'n');
            }
            if (type != 'D') {
                List<String> unchanged = event.texts("unchanged");
                message.writeByte('N');
                writeTuple(message, event.object("new"), columns, money, column -> markOfUnchanged(column, unchanged));
            }
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
        return RowChange.read(new Message(type, bytes.toByteArray(), 0, bytes.size()), Lsn.parse(event.text("lsn")));
    }

    private static char typeOf(String op) {
        return switch (op) {
            case "update" -> 'U';
            case "delete" -> 'D';
            default -> 'I';
        };
    }

    private static char markOfUnchanged(String column, List<String> unchanged) {
        if (!unchanged.contains(column)) {
            throw new JsonEvent.Malformed("It has no value for column " + Sql.readable(column) + ".");
        }
        return 'u';
    }

    /** @param markOfAbsent pgoutput's letter for a column that the line leaves out */
    private static void writeTuple(
            DataOutputStream message,
            JsonEvent values,
            List<String> columns,
            Map<String, MoneyText> money,
            ToIntFunction<String> markOfAbsent)
            throws IOException {
        message.writeShort(columns.size());
        int present = 0;
        for (String column : columns) {
            String value = values.textOrNull(column);
            present += values.has(column) ? 1 : 0;
            if (value == null) {
                message.writeByte(values.has(column) ? 'n' : markOfAbsent.applyAsInt(column));
            } else {
                MoneyText type = money.get(column);
                byte[] text = (type == null ? value : type.inC(value)).getBytes(StandardCharsets.UTF_8);
                message.writeByte('t');
                message.writeInt(text.length);
                message.write(text);
            }
        }
        if (present != values.names().size()) {
            throw new JsonEvent.Malformed("It has a column that its table's definition lacks.");
        }
    }
}
