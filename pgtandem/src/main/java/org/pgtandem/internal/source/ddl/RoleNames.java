package org.pgtandem.internal.source.ddl;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.pg.parser.Token;

/** Finds where a statement names roles. */
public final class RoleNames {
    private static final Set<String> KEYWORDS =
            Set.of("public", "current_user", "current_role", "session_user", "user");

    private RoleNames() {}

    public static Set<String> in(SqlText statement) {
        return roleIndexes(statement).stream()
                .map(statement::token)
                .filter(token ->
                        !token.value().equals("public") && KEYWORDS.stream().noneMatch(token::is))
                .map(Token::value)
                .collect(toSet());
    }

    /**
     * Replaces SESSION_USER with the given role wherever the statement expects a role. On the target, SESSION_USER
     * would mean our own role.
     */
    public static SqlText withSessionRole(SqlText statement, String role) {
        SqlText changed = statement;
        for (int index : roleIndexes(statement)) {
            changed = statement.hasAt(index, "session_user")
                    ? changed.replacing(index, index + 1, Sql.identifier(role))
                    : changed;
        }
        return changed;
    }

    private static List<Integer> roleIndexes(SqlText statement) {
        List<Integer> indexes = new ArrayList<>();
        for (List<String> before : precedingKeywords(statement)) {
            statement
                    .findAll(before.toArray(String[]::new))
                    .filter(index -> !statement.hasAt(index - 1, "rename") && !statement.hasAt(index - 2, "rename"))
                    .forEach(index -> addList(
                            statement, index + before.size(), !before.get(0).equals("owner"), indexes));
        }
        return indexes;
    }

    /** Returns the keyword sequences that precede role names in this kind of statement. */
    private static List<List<String>> precedingKeywords(SqlText statement) {
        if (statement.hasAt(0, "grant") || statement.hasAt(0, "revoke") || statement.hasAt(0, "alter", "default")) {
            return List.of(
                    List.of("to"),
                    List.of("from"),
                    List.of("for", "role"),
                    List.of("for", "user"),
                    List.of("granted", "by"));
        }
        if (statement.hasAt(1, "policy")) {
            return List.of(List.of("to"));
        }
        if (statement.hasAt(1, "user", "mapping")) {
            return List.of(List.of("for"));
        }
        if (statement.hasAt(0, "create", "schema")) {
            return List.of(List.of("authorization"));
        }
        if (statement.hasAt(0, "drop", "owned")) {
            return List.of(List.of("by"));
        }
        return statement.hasAt(0, "alter") ? List.of(List.of("owner", "to")) : List.of();
    }

    private static void addList(SqlText statement, int first, boolean several, List<Integer> indexes) {
        int index = first;
        do {
            index += statement.hasAt(index, "group") ? 1 : 0;
            if (index < statement.size() && statement.token(index).isName()) {
                indexes.add(index);
            }
            index += 2;
        } while (several && statement.hasAt(index - 1, ","));
    }
}
