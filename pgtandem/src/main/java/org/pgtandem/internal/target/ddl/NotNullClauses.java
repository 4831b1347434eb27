package org.pgtandem.internal.target.ddl;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.pg.parser.TextEdits;

/**
 * Rewrites NOT NULL in a definition for a target on the other side of the version that made it a named constraint.
 * There it takes a name among the table's other constraints, and can be written apart from its column.
 */
final class NotNullClauses {
    static final int NAMED_ON_TABLES = 18;
    static final int NAMED_ON_DOMAINS = 17;

    private static final int MOST_NAME_BYTES = 63;
    private static final String LABEL = "not_null";
    private static final Set<String> IMPLY_NOT_NULL =
            Set.of("primary", "identity", "smallserial", "serial", "bigserial", "serial2", "serial4", "serial8");

    /** One element of a table's list or one action, as the places from its first token to just after its last. */
    private record Span(int start, int end) {}

    private final SqlText statement;
    private final boolean domain;
    private final int name;
    private final int afterName;
    private final TextEdits edits;

    private NotNullClauses(SqlText statement, int keyword) {
        this.statement = statement;
        this.domain = statement.has(keyword, "domain");
        int place = keyword + 1;
        place += statement.has(place, "if", "exists") ? 2 : statement.has(place, "if", "not", "exists") ? 3 : 0;
        this.name = statement.has(place, "only") ? place + 1 : place;
        this.afterName = name + 2 * statement.nameAt(name).size() - 1;
        this.edits = new TextEdits(statement);
    }

    /** @param later the names of constraints that other statements will add */
    static SqlText translate(SqlText statement, Dialect dialect, Set<String> later) {
        int keyword = statement.has(1, "unlogged") || statement.has(1, "foreign") ? 2 : 1;
        if (!(statement.has(0, "create") || statement.has(0, "alter"))
                || !(statement.has(keyword, "table") || statement.has(keyword, "domain"))) {
            return statement;
        }
        NotNullClauses clauses = new NotNullClauses(statement, keyword);
        if (clauses.afterName <= clauses.name) {
            return statement;
        }
        if (dialect.gains(clauses.domain ? NAMED_ON_DOMAINS : NAMED_ON_TABLES)) {
            return new NotNullClauses(clauses.withoutNames(), keyword).withFreeNames(later);
        }
        // Also within one version, since the pg_dump of 18 writes this form for any source.
        return dialect.targetHas(NAMED_ON_TABLES) || clauses.domain || !statement.has(0, "create")
                ? statement
                : clauses.withoutTableConstraints();
    }

    /** The names that a statement gives to constraints, or refers to them by. */
    static Set<String> constraintNames(SqlText statement) {
        return IntStream.range(1, statement.size())
                .filter(place ->
                        statement.has(place - 1, "constraint") || statement.has(place - 2, "constraint", "trigger"))
                .mapToObj(place -> statement.token(place).value())
                .collect(Collectors.toSet());
    }

    /** The first name of the kind that the server makes which is not taken. A domain has no column. */
    static String freeName(String table, String column, Set<String> taken) {
        return IntStream.iterate(0, number -> number + 1)
                .mapToObj(number -> madeName(table, column, number == 0 ? LABEL : LABEL + number))
                .filter(made -> !taken.contains(made))
                .findFirst()
                .orElseThrow();
    }

    /** The server shortens the longer part until the whole fits. */
    private static String madeName(String table, String column, String label) {
        String made = table + (column.isEmpty() ? "" : "_" + column) + "_" + label;
        if (made.getBytes(UTF_8).length <= MOST_NAME_BYTES) {
            return made;
        }
        return table.getBytes(UTF_8).length > column.getBytes(UTF_8).length
                ? madeName(shortened(table), column, label)
                : madeName(table, shortened(column), label);
    }

    private static String shortened(String part) {
        return part.substring(0, part.offsetByCodePoints(part.length(), -1));
    }

    /** The source has ignored these names, and so has let them repeat. */
    private SqlText withoutNames() {
        IntStream.range(0, statement.size())
                .filter(place -> statement.has(place, "constraint") && statement.has(place + 2, "not", "null"))
                .forEach(place -> edits.replace(place, place + 2, ""));
        return edits.result();
    }

    /** Names each NOT NULL whose usual name belongs to a constraint of the user's. */
    private SqlText withFreeNames(Set<String> later) {
        Set<String> own = constraintNames(statement);
        String table = statement.token(afterName - 1).value();
        for (Span span : domain ? List.of(new Span(afterName, statement.size())) : columns()) {
            String column = domain ? "" : statement.token(span.start()).value();
            String usual = madeName(table, column, LABEL);
            if ((own.contains(usual) || later.contains(usual)) && span.start() < span.end()) {
                Set<String> taken = new HashSet<>(own);
                taken.addAll(later);
                nameNotNull(span, " CONSTRAINT " + Sql.identifier(freeName(table, column, taken)) + " ");
            }
        }
        return edits.result();
    }

    private void nameNotNull(Span span, String naming) {
        int depth = statement.token(span.start()).depth();
        int[] places = IntStream.range(span.start() + 1, span.end())
                .filter(place -> statement.token(place).depth() == depth)
                .toArray();
        for (int place : places) {
            if (statement.has(place, "not", "null")
                    && !statement.has(place - 1, "set")
                    && !statement.has(place - 1, "drop")) {
                edits.insertBefore(place, naming);
                return;
            }
        }
        if (IntStream.of(places).anyMatch(place -> IMPLY_NOT_NULL.stream().anyMatch(statement.token(place)::is))) {
            edits.insertAfter(span.end() - 1, naming + "NOT NULL");
        }
    }

    /** Each begins with the column's name. A table constraint passes for one, and its first word is in no name. */
    private List<Span> columns() {
        if (statement.has(0, "create")) {
            return elements();
        }
        List<Span> added = new ArrayList<>();
        for (Span action : split(afterName, statement.size(), 0)) {
            int start = action.start() + (statement.has(action.start() + 1, "column") ? 2 : 1);
            start += statement.has(start, "if", "not", "exists") ? 3 : 0;
            if (statement.has(action.start(), "add") && start < action.end()) {
                added.add(new Span(start, action.end()));
            }
        }
        return added;
    }

    /** Takes {@code [CONSTRAINT name] NOT NULL column} out of a CREATE TABLE, and sets it afterwards. */
    private SqlText withoutTableConstraints() {
        List<Span> elements = elements();
        List<String> kept = new ArrayList<>();
        List<String> actions = new ArrayList<>();
        for (Span element : elements) {
            int clause = element.start() + (statement.has(element.start(), "constraint") ? 2 : 0);
            if (statement.has(clause, "not", "null") && clause + 3 == element.end()) {
                actions.add("ALTER " + statement.between(clause + 2, clause + 3) + " SET NOT NULL");
            } else {
                kept.add(statement.between(element.start(), element.end()));
            }
        }
        if (actions.isEmpty()) {
            return statement;
        }
        // Only the list that follows the table's own name may be empty.
        int open = elements.get(0).start() - 1;
        boolean vanishes = kept.isEmpty() && open != afterName;
        edits.replace(open, statement.closing(open) + 1, vanishes ? "" : "(" + String.join(", ", kept) + ")");
        int end = statement.places(";").findFirst().orElse(statement.size());
        edits.insertAfter(
                end - 1, "; ALTER TABLE " + statement.between(name, afterName) + " " + String.join(", ", actions));
        return edits.result();
    }

    /** The list of a CREATE TABLE, which follows its name, or that of its type or its parent. */
    private List<Span> elements() {
        int other = statement.has(afterName, "of")
                ? afterName + 1
                : statement.has(afterName, "partition", "of") ? afterName + 2 : name;
        int open = other + 2 * statement.nameAt(other).size() - 1;
        return statement.has(open, "(") ? split(open + 1, statement.closing(open), 1) : List.of();
    }

    private List<Span> split(int from, int to, int depth) {
        List<Span> spans = new ArrayList<>();
        int start = from;
        for (int place = from; place <= to; place++) {
            if (place == to || (statement.token(place).depth() == depth && statement.has(place, ","))) {
                if (start < place) {
                    spans.add(new Span(start, place));
                }
                start = place + 1;
            }
        }
        return spans;
    }
}
