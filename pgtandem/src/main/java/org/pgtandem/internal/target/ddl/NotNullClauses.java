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
 * Rewrites the NOT NULL clauses of a definition when only one of the two versions treats NOT NULL as a named
 * constraint. In such a version its name can collide with the table's other constraints, and it can be written as a
 * table constraint.
 */
final class NotNullClauses {
    static final int NAMED_ON_TABLES = 18;
    static final int NAMED_ON_DOMAINS = 17;

    private static final int MOST_NAME_BYTES = 63;
    private static final String LABEL = "not_null";
    private static final Set<String> IMPLY_NOT_NULL =
            Set.of("primary", "identity", "smallserial", "serial", "bigserial", "serial2", "serial4", "serial8");

    /**
     * One element of a CREATE TABLE list, or one ALTER TABLE action, as a range of token indexes with an exclusive end.
     */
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

    /**
     * Translates a CREATE or ALTER of a table or domain, and returns any other statement unchanged.
     *
     * @param later the names of constraints that other statements will add
     */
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
        // This applies even between equal versions, because version 18's pg_dump writes NOT NULL as a table constraint
        // for any source.
        return dialect.targetHas(NAMED_ON_TABLES) || clauses.domain || !statement.has(0, "create")
                ? statement
                : clauses.withoutTableConstraints();
    }

    /** Returns the constraint names that a statement defines or refers to. */
    static Set<String> constraintNames(SqlText statement) {
        return IntStream.range(1, statement.size())
                .filter(place ->
                        statement.has(place - 1, "constraint") || statement.has(place - 2, "constraint", "trigger"))
                .mapToObj(place -> statement.token(place).value())
                .collect(Collectors.toSet());
    }

    /**
     * Returns the first unused name among those that the server would generate. For a domain, {@code column} is empty.
     */
    static String freeName(String table, String column, Set<String> taken) {
        return IntStream.iterate(0, number -> number + 1)
                .mapToObj(number -> madeName(table, column, number == 0 ? LABEL : LABEL + number))
                .filter(made -> !taken.contains(made))
                .findFirst()
                .orElseThrow();
    }

    /**
     * Generates a constraint name as the server does, by shortening the longer of the table and column names until the
     * whole fits.
     */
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

    /** Removes the names from NOT NULL clauses. The source has ignored them, so they may be duplicates. */
    private SqlText withoutNames() {
        IntStream.range(0, statement.size())
                .filter(place -> statement.has(place, "constraint") && statement.has(place + 2, "not", "null"))
                .forEach(place -> edits.replace(place, place + 2, ""));
        return edits.result();
    }

    /**
     * Gives an explicit name to each NOT NULL whose generated name would collide with one of the user's constraints.
     */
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

    /**
     * Returns the column definitions, each starting at the column's name. Table constraints are included too, which is
     * harmless: no constraint has a name generated from their first word.
     */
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

    /**
     * Removes each {@code [CONSTRAINT name] NOT NULL column} from a CREATE TABLE, and appends an ALTER TABLE ... SET
     * NOT NULL for it.
     */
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
        // An empty list is valid only directly after the table's own name.
        int open = elements.get(0).start() - 1;
        boolean vanishes = kept.isEmpty() && open != afterName;
        edits.replace(open, statement.closing(open) + 1, vanishes ? "" : "(" + String.join(", ", kept) + ")");
        int end = statement.places(";").findFirst().orElse(statement.size());
        edits.insertAfter(
                end - 1, "; ALTER TABLE " + statement.between(name, afterName) + " " + String.join(", ", actions));
        return edits.result();
    }

    /**
     * Returns the elements of a CREATE TABLE's parenthesised list, which follows the name of the table, of its type or
     * of its parent.
     */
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
