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
 * Rewrites the NOT NULL clauses of a definition from pg_dump when only one of the two versions treats NOT NULL as a named
 * constraint. In such a version its name can collide with the table's other constraints, and it can be written as a
 * table constraint.
 */
final class NotNullClauses {
    static final int NAMED_ON_TABLES = 18;
    static final int NAMED_ON_DOMAINS = 17;

    private static final int MAX_NAME_BYTES = 63;
    private static final String LABEL = "not_null";
    private static final Set<String> IMPLY_NOT_NULL =
            Set.of("primary", "identity", "smallserial", "serial", "bigserial", "serial2", "serial4", "serial8");

    /**
     * One element of a CREATE TABLE list, as a range of token indexes with an exclusive end.
     */
    private record Span(int start, int end) {}

    private final SqlText statement;
    private final boolean domain;
    private final int nameIndex;
    private final int afterName;
    private final TextEdits edits;

    private NotNullClauses(SqlText statement, int keyword) {
        this.statement = statement;
        this.domain = statement.hasAt(keyword, "domain");
        this.nameIndex = keyword + 1;
        this.afterName = nameIndex + 2 * statement.nameAt(nameIndex).size() - 1;
        this.edits = new TextEdits(statement);
    }

    /**
     * Translates the CREATE of a table or domain, and returns any other statement unchanged.
     *
     * @param laterNames the names of constraints that other statements will add
     */
    static SqlText translate(SqlText statement, Dialect dialect, Set<String> laterNames) {
        int keyword = statement.hasAt(1, "unlogged") || statement.hasAt(1, "foreign") ? 2 : 1;
        if (!statement.hasAt(0, "create")
                || !(statement.hasAt(keyword, "table") || statement.hasAt(keyword, "domain"))) {
            return statement;
        }
        NotNullClauses clauses = new NotNullClauses(statement, keyword);
        if (clauses.afterName <= clauses.nameIndex) {
            return statement;
        }
        if (dialect.onlyTargetHas(clauses.domain ? NAMED_ON_DOMAINS : NAMED_ON_TABLES)) {
            return new NotNullClauses(clauses.withoutNames(), keyword).withUnusedNames(laterNames);
        }
        // This applies even between equal versions, because version 18's pg_dump writes NOT NULL as a table constraint
        // for any source.
        return dialect.targetHas(NAMED_ON_TABLES) || clauses.domain ? statement : clauses.withoutTableConstraints();
    }

    /** Returns the constraint names that a statement defines or refers to. */
    static Set<String> constraintNames(SqlText statement) {
        return IntStream.range(1, statement.size())
                .filter(index ->
                        statement.hasAt(index - 1, "constraint") || statement.hasAt(index - 2, "constraint", "trigger"))
                .mapToObj(index -> statement.token(index).value())
                .collect(Collectors.toSet());
    }

    /**
     * Returns the first unused name among those that the server would generate. For a domain, {@code column} is empty.
     */
    static String unusedName(String table, String column, Set<String> taken) {
        return IntStream.iterate(0, number -> number + 1)
                .mapToObj(number -> generatedName(table, column, number == 0 ? LABEL : LABEL + number))
                .filter(generated -> !taken.contains(generated))
                .findFirst()
                .orElseThrow();
    }

    /**
     * Generates a constraint name as the server does, by shortening the longer of the table and column names until the
     * whole fits.
     */
    private static String generatedName(String table, String column, String label) {
        String generated = table + (column.isEmpty() ? "" : "_" + column) + "_" + label;
        if (generated.getBytes(UTF_8).length <= MAX_NAME_BYTES) {
            return generated;
        }
        return table.getBytes(UTF_8).length > column.getBytes(UTF_8).length
                ? generatedName(shortened(table), column, label)
                : generatedName(table, shortened(column), label);
    }

    private static String shortened(String part) {
        return part.substring(0, part.offsetByCodePoints(part.length(), -1));
    }

    /** Removes the names from NOT NULL clauses. The source has ignored them, so they may be duplicates. */
    private SqlText withoutNames() {
        IntStream.range(0, statement.size())
                .filter(index -> statement.hasAt(index, "constraint") && statement.hasAt(index + 2, "not", "null"))
                .forEach(index -> edits.replace(index, index + 2, ""));
        return edits.result();
    }

    /**
     * Gives an explicit name to each NOT NULL whose generated name would collide with one of the user's constraints.
     */
    private SqlText withUnusedNames(Set<String> laterNames) {
        Set<String> own = constraintNames(statement);
        String table = statement.token(afterName - 1).value();
        for (Span span : domain ? List.of(new Span(afterName, statement.size())) : elements()) {
            String column = domain ? "" : statement.token(span.start()).value();
            String defaultName = generatedName(table, column, LABEL);
            if ((own.contains(defaultName) || laterNames.contains(defaultName)) && span.start() < span.end()) {
                Set<String> taken = new HashSet<>(own);
                taken.addAll(laterNames);
                nameNotNull(span, " CONSTRAINT " + Sql.identifier(unusedName(table, column, taken)) + " ");
            }
        }
        return edits.result();
    }

    private void nameNotNull(Span span, String naming) {
        int depth = statement.token(span.start()).depth();
        int[] indexes = IntStream.range(span.start() + 1, span.end())
                .filter(index -> statement.token(index).depth() == depth)
                .toArray();
        for (int index : indexes) {
            if (statement.hasAt(index, "not", "null")) {
                edits.insertBefore(index, naming);
                return;
            }
        }
        if (IntStream.of(indexes).anyMatch(index -> IMPLY_NOT_NULL.stream().anyMatch(statement.token(index)::is))) {
            edits.insertAfter(span.end() - 1, naming + "NOT NULL");
        }
    }

    /**
     * Removes each {@code [CONSTRAINT name] NOT NULL column} from a CREATE TABLE, and appends an ALTER TABLE ... SET
     * NOT NULL for it.
     */
    private SqlText withoutTableConstraints() {
        List<Span> elements = elements();
        List<String> remaining = new ArrayList<>();
        List<String> actions = new ArrayList<>();
        for (Span element : elements) {
            int clause = element.start() + (statement.hasAt(element.start(), "constraint") ? 2 : 0);
            if (statement.hasAt(clause, "not", "null") && clause + 3 == element.end()) {
                actions.add("ALTER " + statement.textBetween(clause + 2, clause + 3) + " SET NOT NULL");
            } else {
                remaining.add(statement.textBetween(element.start(), element.end()));
            }
        }
        if (actions.isEmpty()) {
            return statement;
        }
        // An empty list is valid only directly after the table's own name.
        int open = elements.get(0).start() - 1;
        boolean omitList = remaining.isEmpty() && open != afterName;
        edits.replace(
                open, statement.closingParenthesis(open) + 1, omitList ? "" : "(" + String.join(", ", remaining) + ")");
        int end = statement.findAll(";").findFirst().orElse(statement.size());
        edits.insertAfter(
                end - 1,
                "; ALTER TABLE " + statement.textBetween(nameIndex, afterName) + " " + String.join(", ", actions));
        return edits.result();
    }

    /**
     * Returns the elements of a CREATE TABLE's parenthesised list, which follows the name of the table, of its type or
     * of its parent.
     */
    private List<Span> elements() {
        int other = statement.hasAt(afterName, "of")
                ? afterName + 1
                : statement.hasAt(afterName, "partition", "of") ? afterName + 2 : nameIndex;
        int open = other + 2 * statement.nameAt(other).size() - 1;
        return statement.hasAt(open, "(") ? split(open + 1, statement.closingParenthesis(open), 1) : List.of();
    }

    private List<Span> split(int from, int to, int depth) {
        List<Span> spans = new ArrayList<>();
        int start = from;
        for (int index = from; index <= to; index++) {
            if (index == to || (statement.token(index).depth() == depth && statement.hasAt(index, ","))) {
                if (start < index) {
                    spans.add(new Span(start, index));
                }
                start = index + 1;
            }
        }
        return spans;
    }
}
