package org.pgtandem.internal.source.ddl;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.TableLayout;

/** Detects values that DDL writes into a table's rows. Those values do not appear in the stream. */
public final class GeneratedValues {
    /** A cast between two of these types gives the same result on every server, under any settings. */
    private static final Pattern PLAIN_TYPE = Pattern.compile(
            "smallint|integer|bigint|text|uuid|boolean|jsonb?|(numeric|character varying)(\\([\\d,]+\\))?");

    private GeneratedValues() {}

    public static boolean exist(TableLayout before, RelationInfo after) {
        return after.rewriteReasons() != 0 || !addedColumns(before, after).isEmpty();
    }

    /** Whether the command rewrote the table with values that the target might compute differently. */
    public static boolean needCopying(DdlCommand command, TableLayout before, RelationInfo after) {
        if (after.wasRewritten(RelationInfo.REWRITE_FOR_DEFAULT)) {
            return true;
        }
        if (after.rewriteReasons() == 0 || after.table().isEmpty()) {
            return false;
        }
        // Any rewrite also clears {@code attmissingval}, so the value of a column that the same command added is
        // unknown.
        return !addedColumns(before, after).isEmpty()
                || (after.wasRewritten(RelationInfo.REWRITE_FOR_TYPE)
                        && (mayConvertByExpression(command)
                                || !castsPlainly(before, after.table().get())));
    }

    public static List<String> addedColumns(TableLayout before, RelationInfo after) {
        Set<Integer> numbers = before.columnNumbers();
        return after.table().stream()
                .flatMap(table -> table.columns().stream())
                .filter(column -> !numbers.contains(column.number()))
                .map(Column::name)
                .toList();
    }

    static boolean mayConvertByExpression(DdlCommand command) {
        return command.text().map(GeneratedValues::convertsByExpression).orElse(true);
    }

    /** Whether a USING clause does anything but cast its column to the new type, as migration tools write it. */
    private static boolean convertsByExpression(SqlText statement) {
        return statement.findAll("using").anyMatch(using -> {
            int type = statement
                    .findAll("type")
                    .filter(index -> index < using)
                    .max()
                    .orElse(0);
            int column = type - (statement.hasAt(type - 2, "set", "data") ? 3 : 1);
            int end = using + 3 + using - type;
            return column < 0
                    || end > statement.size()
                    || !(end == statement.size() || statement.hasAt(end, ","))
                    || !statement.token(using + 1).isName()
                    || !statement
                            .token(using + 1)
                            .value()
                            .equals(statement.token(column).value())
                    || !statement.hasAt(using + 2, ":", ":")
                    || !statement
                            .part(type + 1, using)
                            .text()
                            .equals(statement.part(using + 4, end).text());
        });
    }

    private static boolean castsPlainly(TableLayout before, Table after) {
        Map<String, Column> columns = after.columnsByName();
        return IntStream.range(0, before.columns().size()).allMatch(index -> {
            Column column = columns.get(before.columns().get(index));
            String type = before.types().get(index);
            return column == null
                    || column.type().equals(type)
                    || (PLAIN_TYPE.matcher(type).matches()
                            && PLAIN_TYPE.matcher(column.type()).matches());
        });
    }
}
