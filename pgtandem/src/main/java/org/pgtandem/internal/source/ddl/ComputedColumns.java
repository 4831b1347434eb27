package org.pgtandem.internal.source.ddl;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.pg.parser.Token;

/**
 * Finds the columns whose values the server computes in a CREATE TABLE or ALTER TABLE: generated columns, and columns
 * converted with USING.
 */
final class ComputedColumns {
    private ComputedColumns() {}

    /** Maps each computed column to the names that occur in its expression. */
    static Map<String, Set<String>> in(SqlText statement) {
        Map<String, Set<String>> columns = new HashMap<>();
        for (int index = 0; index < statement.size(); index++) {
            boolean generated =
                    statement.hasAt(index, "always", "as", "(") || statement.hasAt(index, "expression", "as", "(");
            if (generated
                    || (statement.hasAt(index, "using")
                            && statement.token(index).depth() == 0)) {
                int name = columnBefore(statement, index);
                if (generated || statement.hasAt(name + 1, "type") || statement.hasAt(name + 1, "set", "data")) {
                    columns.computeIfAbsent(statement.token(name).value(), unused -> new HashSet<>())
                            .addAll(namesAfter(statement, index));
                }
            }
        }
        return columns;
    }

    /**
     * Returns the token index of the column name in the column definition or ALTER TABLE action that contains the given
     * token.
     */
    private static int columnBefore(SqlText statement, int index) {
        int depth = statement.token(index).depth();
        int name = index;
        while (name > 0 && !endsItem(statement, name - 1, depth) && !beginsAction(statement, name - 1, depth)) {
            name--;
        }
        name += statement.hasAt(name, "column") ? 1 : 0;
        return name + (statement.hasAt(name, "if", "not", "exists") ? 3 : 0);
    }

    /**
     * Returns the names from the given token to the end of its column definition or action. A name before a dot is
     * omitted, because it only qualifies a column. A table's name alone, or with {@code .*}, is included, because it
     * means the whole row.
     */
    private static Set<String> namesAfter(SqlText statement, int index) {
        int depth = statement.token(index).depth();
        Set<String> names = new HashSet<>();
        for (int next = index + 1; next < statement.size() && !endsItem(statement, next, depth); next++) {
            if (statement.token(next).isName() && (!statement.hasAt(next + 1, ".") || statement.hasAt(next + 2, "*"))) {
                names.add(statement.token(next).value());
            }
        }
        return names;
    }

    private static boolean endsItem(SqlText statement, int index, int depth) {
        Token token = statement.token(index);
        return token.depth() < depth || (token.depth() == depth && token.is(","));
    }

    private static boolean beginsAction(SqlText statement, int index, int depth) {
        return depth == 0 && (statement.hasAt(index, "add") || statement.hasAt(index, "alter"));
    }
}
