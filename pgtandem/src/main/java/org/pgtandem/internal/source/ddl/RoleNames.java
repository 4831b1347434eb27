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
        return places(statement).stream()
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
        for (int place : places(statement)) {
            changed = statement.has(place, "session_user")
                    ? changed.replacing(place, place + 1, Sql.identifier(role))
                    : changed;
        }
        return changed;
    }

    private static List<Integer> places(SqlText statement) {
        List<Integer> places = new ArrayList<>();
        for (List<String> before : introductions(statement)) {
            statement
                    .places(before.toArray(String[]::new))
                    .filter(place -> !statement.has(place - 1, "rename") && !statement.has(place - 2, "rename"))
                    .forEach(place -> addList(
                            statement, place + before.size(), !before.get(0).equals("owner"), places));
        }
        return places;
    }

    /** Returns the keyword sequences that precede role names in this kind of statement. */
    private static List<List<String>> introductions(SqlText statement) {
        if (statement.has(0, "grant") || statement.has(0, "revoke") || statement.has(0, "alter", "default")) {
            return List.of(
                    List.of("to"),
                    List.of("from"),
                    List.of("for", "role"),
                    List.of("for", "user"),
                    List.of("granted", "by"));
        }
        if (statement.has(1, "policy")) {
            return List.of(List.of("to"));
        }
        if (statement.has(1, "user", "mapping")) {
            return List.of(List.of("for"));
        }
        if (statement.has(0, "create", "schema")) {
            return List.of(List.of("authorization"));
        }
        if (statement.has(0, "drop", "owned")) {
            return List.of(List.of("by"));
        }
        return statement.has(0, "alter") ? List.of(List.of("owner", "to")) : List.of();
    }

    private static void addList(SqlText statement, int first, boolean several, List<Integer> places) {
        int place = first;
        do {
            place += statement.has(place, "group") ? 1 : 0;
            if (place < statement.size() && statement.token(place).isName()) {
                places.add(place);
            }
            place += 2;
        } while (several && statement.has(place - 1, ","));
    }
}
