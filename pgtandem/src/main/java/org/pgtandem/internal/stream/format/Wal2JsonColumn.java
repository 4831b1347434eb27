package org.pgtandem.internal.stream.format;

import static org.pgtandem.internal.stream.format.JsonFragment.quoted;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.pgtandem.output.ColumnDefinition;
import org.pgtandem.output.ColumnType;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Values;

/**
 * A column as wal2json describes it and writes its values.
 *
 * @param index the column's index in the table
 * @param name the column's name as a JSON string
 * @param type the type's name as a JSON string
 */
record Wal2JsonColumn(int index, String name, String type, long typeOid, Form form) {
    enum Form {
        NUMBER,
        BOOLEAN,
        BYTES,
        STRING
    }

    static List<Wal2JsonColumn> of(TableDefinition table, Wal2JsonOptions options) {
        List<Wal2JsonColumn> columns = new ArrayList<>();
        for (ColumnDefinition column : table.columns()) {
            ColumnType type = column.type();
            columns.add(new Wal2JsonColumn(
                    columns.size(),
                    quoted(column.name()),
                    quoted(options.modifiers() ? fullName(type) : type.catalogName()),
                    type.oid(),
                    formOf(type, options)));
        }
        return columns;
    }

    void writeValue(JsonOutput json, Values values) throws IOException {
        if (values.state(index) == Values.State.NULL) {
            json.addNull();
            return;
        }
        byte[] text = values.utf8(index);
        switch (form) {
            case NUMBER -> json.addNumber(text);
            case BOOLEAN -> json.addBoolean(text);
            case BYTES -> json.addText(Arrays.copyOfRange(text, "\\x".length(), text.length));
            case STRING -> json.addText(text);
        }
    }

    /**
     * Returns a type's name as wal2json prints it: relative to the default search path, and without quotes if it is a
     * single quoted name.
     */
    private static String fullName(ColumnType type) {
        String name = type.name().replaceFirst("^public\\.", "");
        return name.matches("\"[^\"]*\"") ? name.substring(1, name.length() - 1) : name;
    }

    private static Form formOf(ColumnType type, Wal2JsonOptions options) {
        return switch (type.isBuiltIn() ? type.catalogName() : "") {
            case "int2", "int4", "int8", "oid", "float4", "float8", "numeric" ->
                options.numbersAsStrings() ? Form.STRING : Form.NUMBER;
            case "bool" -> Form.BOOLEAN;
            case "bytea" -> Form.BYTES;
            default -> Form.STRING;
        };
    }
}
