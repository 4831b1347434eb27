package org.pgtandem.internal.mapping;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.source.TableLayout;

/** Decides whether a target table can hold a source table's rows unchanged. */
public final class TableMatch {
    private static final List<String> WIDER_NUMBERS = List.of("smallint", "integer", "bigint", "numeric");
    private static final Pattern VARCHAR = Pattern.compile("character varying\\((\\d+)\\)");

    private TableMatch() {}

    /** Returns the reasons why the target's table cannot hold rows of this layout. Columns are matched by name. */
    public static List<String> incompatibilities(TableLayout layout, Table target) {
        List<String> found = new ArrayList<>();
        Map<String, Column> unmatched = new HashMap<>(target.columnsByName());
        for (int index = 0; index < layout.columns().size(); index++) {
            String name = layout.columns().get(index);
            String type = layout.types().get(index);
            Column column = unmatched.remove(name);
            if (column == null) {
                found.add("The target has no column " + Sql.readable(name) + " (" + type + ").");
            } else if (!holdsEveryValue(column.type(), type)) {
                found.add("Column " + Sql.readable(name) + " is " + type + " on the source and " + column.type()
                        + " on the target.");
            } else if (column.isGenerated() != layout.generated().contains(name)) {
                found.add("Column " + Sql.readable(name) + " is generated on one side only.");
            }
        }
        unmatched.values().stream()
                .filter(Column::required)
                .forEach(column -> found.add("The target's column " + Sql.readable(column.name())
                        + " is NOT NULL, has no default and is not replicated."));
        return found;
    }

    /**
     * Returns the reasons why the target's table cannot hold the rows of the source's current table. In addition, the
     * target's table must be logged if the source's is, and must compute the same generated columns.
     */
    public static List<String> incompatibilities(Table source, TableLayout layout, Table target) {
        List<String> found = incompatibilities(layout, target);
        if (target.unlogged() && !source.unlogged()) {
            found.add("It is unlogged on the target, where a crash would empty it.");
        }
        for (Column column : source.columns()) {
            if (column.isGenerated()
                    && !layout.columns().contains(column.name())
                    && !target.findColumn(column.name())
                            .map(Column::isGenerated)
                            .orElse(false)) {
                found.add("The target has no generated column " + Sql.readable(column.name()) + ".");
            }
        }
        return found;
    }

    /**
     * Returns the further differences that matter if the target's table is meant to be identical to the source's: extra
     * columns and other parents.
     */
    public static List<String> differences(Table source, Table target) {
        List<String> found = new ArrayList<>();
        Map<String, Column> sourceColumns = source.columnsByName();
        target.columns().stream()
                .filter(column -> !sourceColumns.containsKey(column.name()))
                .forEach(column -> found.add("The source has no column " + Sql.readable(column.name()) + "."));
        if (!Keywords.normalize(source.parents()).equals(Keywords.normalize(target.parents()))) {
            found.add("Its parent is \"" + source.parents() + "\" on the source and \"" + target.parents()
                    + "\" on the target.");
        }
        return found;
    }

    /**
     * Returns whether the target type is known to hold every value of the source type. Other conversions can round or
     * truncate a value without an error.
     */
    private static boolean holdsEveryValue(String targetType, String sourceType) {
        if (Keywords.normalize(targetType).equals(Keywords.normalize(sourceType))
                || targetType.equals("text")
                || targetType.equals("character varying")) {
            return true;
        }
        if (targetType.equals("numeric") && sourceType.startsWith("numeric(") && sourceType.endsWith(")")) {
            return true;
        }
        Matcher wide = VARCHAR.matcher(targetType);
        Matcher narrow = VARCHAR.matcher(sourceType);
        if (wide.matches() && narrow.matches()) {
            return Integer.parseInt(wide.group(1)) >= Integer.parseInt(narrow.group(1));
        }
        return WIDER_NUMBERS.contains(sourceType)
                && WIDER_NUMBERS.indexOf(targetType) > WIDER_NUMBERS.indexOf(sourceType);
    }
}
