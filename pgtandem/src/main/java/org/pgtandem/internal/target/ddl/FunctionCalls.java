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
    private static final String USERS = """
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
                .filter(place -> isUnqualifiedUse(script, place))
                .boxed()
                .collect(Collectors.groupingBy(place -> callAt(script, place)));
        if (calls.isEmpty()) {
            return script;
        }
        Map<String, List<String>> schemas = target
                .query(
                        USERS,
                        row -> Map.entry(row.text(1), row.texts(2)),
                        calls.keySet().stream().map(Call::name).toList(),
                        command.sessionContext().searchPath())
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
        TextEdits edits = new TextEdits(script);
        calls.forEach((call, places) -> {
            List<String> candidates = schemas.getOrDefault(call.name(), List.of());
            if (!candidates.isEmpty() && isHidden(call, candidates)) {
                places.forEach(place -> edits.insertBefore(place, Sql.identifier(candidates.get(0)) + "."));
            }
        });
        return edits.result();
    }

    /** Returns the unqualified names in a script that may refer to functions. */
    static List<String> unqualifiedIn(SqlText script) {
        return IntStream.range(0, script.size())
                .filter(place -> isUnqualifiedUse(script, place))
                .mapToObj(place -> script.token(place).value())
                .toList();
    }

    private boolean isHidden(Call call, List<String> schemas) {
        boolean onTarget = isBuiltIn(target, call);
        boolean onSource =
                (!call.quoted() && dialect.lostKeywords().contains(call.name())) || isBuiltIn(source.get(), call);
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
    private static boolean isUnqualifiedUse(SqlText script, int place) {
        boolean subject = isSubject(script, place);
        return script.token(place).isName()
                && (subject || script.has(place + 1, "("))
                && !script.has(place - 1, ".")
                && !script.has(place + 1, ".")
                && !(subject && (script.has(place - 2, "create") || script.has(place - 2, "replace")));
    }

    private static boolean isSubject(SqlText script, int place) {
        int keyword = script.has(place - 2, "if", "exists") ? place - 3 : place - 1;
        return Stream.of("function", "procedure", "routine", "aggregate").anyMatch(kind -> script.has(keyword, kind));
    }

    private static Call callAt(SqlText script, int place) {
        Token name = script.token(place);
        int arguments = -1;
        if (script.has(place + 1, "(")) {
            arguments = (int) IntStream.range(place + 2, script.closing(place + 1))
                    .filter(inner -> inner == place + 2
                            || (script.has(inner, ",") && script.token(inner).depth() == name.depth() + 1))
                    .count();
        }
        return new Call(name.value(), arguments, name.kind() == Token.Kind.QUOTED_NAME, isSubject(script, place));
    }
}
