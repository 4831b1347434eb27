package org.pgtandem.internal.target.ddl;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.RelationInfo;
import org.pgtandem.internal.target.store.SubscriptionState;

/** Keeps the target's NOT NULL constraints equal to the source's when only one of the two versions gives them names. */
final class NotNullConstraints {
    /**
     * Finds NOT NULL constraints by name. Parents come first, because renaming a parent's constraint renames its
     * children's.
     */
    private static final String NAMED = """
            SELECT CASE contypid WHEN 0 THEN 'TABLE ' || conrelid::regclass ELSE 'DOMAIN ' || contypid::regtype END, conname,
                coalesce(relname, typname), coalesce(attname, ''), ARRAY(SELECT conname::text FROM pg_constraint WHERE connamespace = n.oid AND conname ~ '_not_null[0-9]+$')
            FROM pg_constraint c JOIN pg_namespace n ON n.oid = connamespace LEFT JOIN pg_class r ON r.oid = conrelid LEFT JOIN pg_type t ON t.oid = contypid
                LEFT JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1]
            WHERE contype = 'n' AND conname = ANY (?::name[])
                AND (conrelid IN (SELECT to_regclass(unnest(?::text[]))) OR typname = ?::name AND nspname = ANY (?::name[]))
            ORDER BY coninhcount
            """;

    /**
     * Lists the columns of some tables. Parents come first, because a child cannot drop a NOT NULL that its parent
     * still has.
     */
    private static final String COLUMNS = """
            SELECT origin, attname, attnotnull FROM unnest(?::int8[], ?::text[]) tables (origin, name) JOIN pg_attribute ON attrelid = to_regclass(name)
            WHERE attnum > 0 AND NOT attisdropped ORDER BY (
                WITH RECURSIVE ancestors (ancestor) AS (SELECT attrelid UNION SELECT inhparent FROM pg_inherits JOIN ancestors ON inhrelid = ancestor)
                SELECT count(*) FROM ancestors)
            """;

    private record Named(String owner, String name, String table, String column, List<String> taken) {}

    private record OnTarget(RelationInfo table, String name, boolean notNull) {
        boolean isNotNullOnSource() {
            return table.constraints().orElseThrow().notNull().contains(name);
        }
    }

    private final PgConnection target;
    private final SubscriptionState state;
    private final DdlCommand command;
    private final Dialect dialect;
    private final Map<Long, RelationInfo> tables;

    NotNullConstraints(PgConnection target, String id, DdlCommand command, DdlScope scope, Dialect dialect) {
        this.target = target;
        this.state = new SubscriptionState(target, id);
        this.command = command;
        this.dialect = dialect;
        this.tables = command.relations().values().stream()
                .filter(table -> scope.isReplicated(table.oid()) || table.created())
                .collect(Collectors.toMap(RelationInfo::oid, table -> table));
    }

    /**
     * Renames each NOT NULL constraint that has a name only on the target, if the script uses that name. On the source,
     * the name referred to something else.
     */
    void renameConflicting(SqlText script) {
        boolean onTables = dialect.onlyTargetHas(NotNullClauses.NAMED_ON_TABLES);
        List<String> domain =
                dialect.onlyTargetHas(NotNullClauses.NAMED_ON_DOMAINS) ? alteredDomain(script) : List.of();
        if ((!onTables || tables.isEmpty()) && domain.isEmpty()) {
            return;
        }
        List<Named> conflicting = target.query(
                NAMED,
                row -> new Named(row.text(1), row.text(2), row.text(3), row.text(4), row.textArray(5)),
                script.names(),
                onTables ? names(table -> !table.created()) : List.of(),
                domain.isEmpty() ? "" : domain.get(domain.size() - 1),
                schemasFor(domain));
        conflicting.forEach(constraint -> rename(constraint, script.names()));
    }

    /**
     * Rewrites ALTER DOMAIN ... DROP CONSTRAINT as DROP NOT NULL where needed. An older target has no name for a
     * domain's NOT NULL, so a constraint name that the target does not know must refer to the NOT NULL.
     */
    SqlText translateDomainDrop(SqlText script) {
        List<String> domain =
                dialect.onlySourceHas(NotNullClauses.NAMED_ON_DOMAINS) ? alteredDomain(script) : List.of();
        int drop = script.find("drop", "constraint");
        if (domain.isEmpty() || drop < 0 || command.dropped().isEmpty()) {
            return script;
        }
        boolean meansNotNull = target.queryBoolean(
                """
                SELECT typnotnull AND NOT EXISTS (SELECT FROM pg_constraint WHERE contypid = t.oid AND conname = ?::name)
                FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace, array_position(?::name[], nspname) place
                WHERE typname = ?::name AND place > 0 ORDER BY place LIMIT 1
                """, command.dropped().get(0).name(), schemasFor(domain), domain.get(domain.size() - 1));
        return meansNotNull ? script.replacing(drop, script.size(), "DROP NOT NULL") : script;
    }

    /**
     * Sets and drops NOT NULL on the target's columns to match the source. Call after the script has run.
     *
     * <p>An older target cannot drop a NOT NULL by name. Inheritance differs too: from version 18, a child keeps its
     * own NOT NULL when the parent's is dropped, and a new child does not inherit one that was set with ONLY.
     */
    void syncWithSource(SqlText script) {
        boolean namedOnlyOnSource = dialect.onlySourceHas(NotNullClauses.NAMED_ON_TABLES);
        if (!namedOnlyOnSource && !dialect.onlyTargetHas(NotNullClauses.NAMED_ON_TABLES)) {
            return;
        }
        boolean dropsByName = namedOnlyOnSource && script.contains("drop", "constraint");
        boolean inherits = command.is("CREATE TABLE") && script.contains("inherits") && !script.contains("if");
        Set<String> named = command.is("ALTER TABLE") && script.contains("not", "null") ? script.names() : Set.of();
        if (!dropsByName && !inherits && named.isEmpty()) {
            return;
        }
        Predicate<OnTarget> affected = column ->
                named.contains(column.name()) || (inherits && column.table().created());
        Set<String> dropped = new HashSet<>();
        for (OnTarget column : columns()) {
            if (column.notNull() && !column.isNotNullOnSource() && (dropsByName || affected.test(column))) {
                target.execute(alter("", column) + " DROP NOT NULL");
                dropped.add(column.name());
            }
        }
        Map<Long, Filter> filters = state.filters().all();
        for (OnTarget column : columns()) {
            boolean wanted = column.isNotNullOnSource() && (affected.test(column) || dropped.contains(column.name()));
            if (wanted && !column.notNull() && isReplicated(column, filters)) {
                target.execute(alter(column.table().kind() == 'p' ? "" : "ONLY ", column) + " SET NOT NULL");
            }
        }
    }

    /**
     * Gives the constraint an unused name. The server renames a parent's constraint only if it has the same name in all
     * children. Otherwise the constraint is dropped and added again, which scans the table.
     */
    private void rename(Named constraint, Set<String> used) {
        Set<String> taken = new HashSet<>(used);
        taken.addAll(constraint.taken());
        String newName = Sql.identifier(NotNullClauses.unusedName(constraint.table(), constraint.column(), taken));
        String alter = "ALTER " + constraint.owner();
        String name = Sql.identifier(constraint.name());
        // If both ways fail, the script fails too, with an error that names the constraint.
        if (!target.tryInSavepoint(alter + " RENAME CONSTRAINT " + name + " TO " + newName, "42")
                && !constraint.column().isEmpty()) {
            target.tryInSavepoint(
                    alter + " DROP CONSTRAINT " + name + "; " + alter + " ADD CONSTRAINT " + newName + " NOT NULL "
                            + Sql.identifier(constraint.column()),
                    "42",
                    "55000");
        }
    }

    private List<OnTarget> columns() {
        List<RelationInfo> known = tables.values().stream()
                .filter(table -> table.constraints().isPresent())
                .toList();
        return target.query(
                COLUMNS,
                row -> new OnTarget(known.get((int) row.number(1)), row.text(2), row.flag(3)),
                LongStream.range(0, known.size()).boxed().toList(),
                known.stream().map(table -> table.name().sql()).toList());
    }

    /**
     * Whether the column passes the column lists of the table and its ancestors. An excluded column is NULL on the
     * target.
     */
    private static boolean isReplicated(OnTarget column, Map<Long, Filter> filters) {
        return column.table().lineage().stream()
                .map(oid -> filters.getOrDefault(oid, Filter.NONE).columns())
                .allMatch(listed -> listed.isEmpty() || listed.contains(column.name()));
    }

    private static String alter(String only, OnTarget column) {
        return "ALTER TABLE " + only + column.table().name().sql() + " ALTER " + Sql.identifier(column.name());
    }

    private List<String> names(Predicate<RelationInfo> which) {
        return tables.values().stream()
                .filter(which)
                .map(table -> table.name().sql())
                .toList();
    }

    private static List<String> alteredDomain(SqlText script) {
        return script.hasAt(0, "alter", "domain") ? script.nameAt(2) : List.of();
    }

    private List<String> schemasFor(List<String> name) {
        return name.size() > 1
                ? List.of(name.get(name.size() - 2))
                : command.sessionContext().searchPath();
    }
}
