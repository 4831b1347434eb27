package org.pgtandem.internal.target.ddl;

import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.pg.parser.TextEdits;
import org.pgtandem.internal.pg.parser.Token;
import org.pgtandem.internal.source.ddl.DdlCommand;

/**
 * Makes an unqualified function name resolve as it did on the source, when only one of the two versions has a built-in
 * function of that name. For example, version 18's {@code uuidv7()} hides a user's own, because pg_catalog comes first
 * in the search path.
 */
final class FunctionCalls {
    private static final String USER_FUNCTIONS = """
            SELECT proname, array_agg(DISTINCT nspname::text) FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace
            WHERE proname = ANY (?::name[]) AND nspname = ANY (?::name[]) AND nspname <> 'pg_catalog' GROUP BY 1
            """;

    private static final String BUILT_IN = """
            SELECT true FROM pg_proc, CAST(? AS int) given WHERE proname = ?::name AND pronamespace = 'pg_catalog'::regnamespace
                AND (given < 0 OR given >= pronargs - pronargdefaults AND (given <= pronargs OR provariadic <> 0)) LIMIT 1
            """;

    /**
     * @param arguments the number of arguments; -1 if the function is named without an argument list, as in DROP
     *     FUNCTION
     */
    private record Call(String name, int arguments, boolean quoted, boolean isSubject) {}

    private final PgConnection target;
    private final Supplier<PgConnection> source;
    private final DdlCommand command;
    private final Dialect dialect;

    FunctionCalls(PgConnection target, Supplier<PgConnection> source, DdlCommand command, Dialect dialect) {
        this.target = target;
        this.source = source;
        this.command = command;
        this.dialect = dialect;
    }

    /**
     * Adds the schema to calls of user-defined functions that a built-in function would hide on the target. Blocks if
     * the schema is ambiguous, or if the source called a built-in function and the target would call a user's.
     */
    SqlText qualify(SqlText script) {
        Map<Call, List<Integer>> calls = IntStream.range(0, script.size())
                .filter(index -> isUnqualifiedUse(script, index))
                .boxed()
                .collect(Collectors.groupingBy(index -> callAt(script, index)));
        if (calls.isEmpty()) {
            return script;
        }
        Map<String, List<String>> schemas = target
                .query(
                        USER_FUNCTIONS,
                        row -> Map.entry(row.text(1), row.textArray(2)),
                        calls.keySet().stream().map(Call::name).toList(),
                        command.sessionContext().searchPath())
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
        TextEdits edits = new TextEdits(script);
        calls.forEach((call, indexes) -> {
            List<String> candidates = schemas.getOrDefault(call.name(), List.of());
            if (!candidates.isEmpty() && isHidden(call, candidates)) {
                indexes.forEach(index -> edits.insertBefore(index, Sql.identifier(candidates.get(0)) + "."));
            }
        });
        return edits.result();
    }

    /** Returns the unqualified names in a script that may refer to functions. */
    static List<String> unqualifiedIn(SqlText script) {
        return IntStream.range(0, script.size())
                .filter(index -> isUnqualifiedUse(script, index))
                .mapToObj(index -> script.token(index).value())
                .toList();
    }

    private boolean isHidden(Call call, List<String> schemas) {
        boolean onTarget = isBuiltIn(target, call);
        boolean onSource =
                (!call.quoted() && dialect.sourceOnlyKeywords().contains(call.name())) || isBuiltIn(source.get(), call);
        if (onTarget != onSource && (onSource ? !call.isSubject() : schemas.size() > 1)) {
            throw command.blocked(
                    "cannot replay " + command.tag() + ", in which " + Sql.readable(call.name())
                            + " could mean another function on the target",
                    "Only the " + (onSource ? "source" : "target")
                            + " has a built-in function of that name, and there is another in schema "
                            + String.join(" and ", schemas) + ".",
                    "Make the same change on the target, with the function's schema,");
        }
        return onTarget && !onSource;
    }

    private static boolean isBuiltIn(PgConnection connection, Call call) {
        return connection.queryBoolean(BUILT_IN, call.arguments(), call.name());
    }

    /**
     * Whether the token may be an unqualified reference to a function. The name in CREATE FUNCTION is not one: the new
     * function goes into the first schema of the search path, whatever pg_catalog contains.
     */
    private static boolean isUnqualifiedUse(SqlText script, int index) {
        boolean subject = isSubject(script, index);
        return script.token(index).isName()
                && (subject || script.hasAt(index + 1, "("))
                && !script.hasAt(index - 1, ".")
                && !script.hasAt(index + 1, ".")
                && !(subject && (script.hasAt(index - 2, "create") || script.hasAt(index - 2, "replace")));
    }

    private static boolean isSubject(SqlText script, int index) {
        int keyword = script.hasAt(index - 2, "if", "exists") ? index - 3 : index - 1;
        return Stream.of("function", "procedure", "routine", "aggregate").anyMatch(kind -> script.hasAt(keyword, kind));
    }

    private static Call callAt(SqlText script, int index) {
        Token name = script.token(index);
        int arguments = -1;
        if (script.hasAt(index + 1, "(")) {
            arguments = (int) IntStream.range(index + 2, script.closingParenthesis(index + 1))
                    .filter(inner -> inner == index + 2
                            || (script.hasAt(inner, ",") && script.token(inner).depth() == name.depth() + 1))
                    .count();
        }
        return new Call(name.value(), arguments, name.kind() == Token.Kind.QUOTED_NAME, isSubject(script, index));
    }
}
