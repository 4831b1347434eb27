package org.pgtandem.internal.source.ddl;

import java.util.BitSet;
import java.util.Collections;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.pg.parser.Token;

/**
 * What a statement creates a new table from. This is parsed from the text, because the server records no such
 * dependency. Names are unqualified. Where the text is ambiguous, the sets have too many names, never too few.
 *
 * @param relations the relations that its query reads, or that its LIKE clauses name
 * @param subqueries the names that its WITH clauses define
 * @param calls the words before an opening parenthesis: functions, but also types and keywords
 */
public record TableSources(Set<String> relations, Set<String> subqueries, Set<String> calls) {
    /** Keywords of statements that use tables which no FROM clause names. */
    private static final Set<String> OPAQUE = Set.of("execute", "insert", "update", "delete", "merge");

    private static final Set<String> AFTER_FROM = Set.of("where", "group", "having", "window", "order");
    private static final Set<String> BEFORE_ITEM = Set.of("only", "lateral");

    /** Returns the sources of a plain CREATE TABLE. */
    static TableSources ofLikeClauses(SqlText statement) {
        Set<String> relations = new HashSet<>();
        for (int index = 0; index < statement.size(); index++) {
            if (statement.hasAt(index, "(", "like") || statement.hasAt(index, ",", "like")) {
                statement.nameAt(index + 2).stream()
                        .reduce((schema, name) -> name)
                        .ifPresent(relations::add);
            }
        }
        return new TableSources(relations, Set.of(), Set.of());
    }

    /** Returns the sources of a CREATE TABLE AS or SELECT INTO. Empty if the text does not show what is read. */
    static Optional<TableSources> ofQuery(SqlText statement) {
        SqlText query =
                statement.hasAt(0, "create") ? statement.part(statement.find("as") + 1, statement.size()) : statement;
        return Collections.disjoint(query.names(), OPAQUE) ? Optional.of(new Scan(query).run()) : Optional.empty();
    }

    /** One pass over a query. The two bit sets are indexed by parenthesis depth. */
    private static final class Scan {
        private final SqlText query;
        private final TableSources found = new TableSources(new HashSet<>(), new HashSet<>(), new HashSet<>());
        private final BitSet inSelect = new BitSet();
        private final BitSet inFrom = new BitSet();
        private boolean expectsItem;

        Scan(SqlText query) {
            this.query = query;
        }

        TableSources run() {
            for (int index = 0; index < query.size(); index++) {
                Token token = query.token(index);
                int depth = Math.max(0, token.depth());
                String word =
                        token.kind() == Token.Kind.QUOTED_NAME || query.hasAt(index - 1, ".") ? "" : token.value();
                if (word.equals("(") || word.equals("[")) {
                    inFrom.set(depth + 1, expectsItem);
                    inSelect.clear(depth + 1);
                } else if (word.equals("select")
                        || query.hasAt(index - 1, "(", "with")
                        || query.hasAt(index - 1, "(", "values")) {
                    inSelect.set(depth);
                    inFrom.clear(depth);
                    expectsItem = false;
                } else if (precedesItem(index, word, depth)) {
                    inFrom.set(depth);
                    expectsItem = true;
                } else if (AFTER_FROM.contains(word)) {
                    inFrom.clear(depth);
                } else if (token.isName() && !BEFORE_ITEM.contains(word) && !query.hasAt(index + 1, ".")) {
                    recordName(index, depth);
                    expectsItem = false;
                }
            }
            return found;
        }

        /**
         * Whether a FROM item follows this word. FROM also occurs in {@code extract(year FROM x)} and {@code IS
         * DISTINCT FROM}, where no item follows.
         */
        private boolean precedesItem(int index, String word, int depth) {
            return switch (word) {
                case "from" ->
                    inSelect.get(depth)
                            && !query.hasAt(index - 2, "is", "distinct")
                            && !query.hasAt(index - 2, "not", "distinct");
                case "," -> inFrom.get(depth);
                case "table" -> !query.hasAt(index - 1, "into");
                default -> word.equals("join");
            };
        }

        private void recordName(int index, int depth) {
            String name = query.token(index).value();
            if (query.hasAt(index + 1, "(")) {
                boolean alias = query.hasAt(index - 1, "as") || (query.hasAt(index - 1, ")") && inFrom.get(depth));
                if (!alias) {
                    found.calls().add(name);
                }
            } else if (expectsItem) {
                found.relations().add(name);
            } else if (query.hasAt(index + 1, "as", "(") || query.hasAt(index + 1, "as", "materialized")) {
                found.subqueries().add(name);
            }
        }
    }
}
