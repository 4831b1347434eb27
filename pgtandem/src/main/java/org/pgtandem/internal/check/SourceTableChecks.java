package org.pgtandem.internal.check;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.PlannerCalls;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Sequences;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.MissingDefaults;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.RunOptions;

/** Checks that the source's tables can be read, and can be published without making the application's writes fail. */
final class SourceTableChecks {
    private SourceTableChecks() {}

    static void check(
            CheckFindings findings,
            PgConnection source,
            RunOptions.Keyless keyless,
            Collection<Table> tables,
            Selection.Chosen chosen,
            Map<Long, Filter> filters) {
        tables.forEach(table -> checkFilter(findings, source, table, filters.getOrDefault(table.oid(), Filter.NONE)));
        checkAccess(findings, source, keyless, tables, chosen);
        findings.warnOf(
                tables.stream().filter(Table::firesForReplicas).map(Table::name).toList(),
                "triggers or rules that are enabled ALWAYS or for REPLICA are bypassed on the target, in",
                "What they do on the source is replicated. `pgtandem cutover` or `pgtandem drop` puts them back.",
                "If one is meant to act on replicated rows, create it on the target under another name.");
        findings.warnOf(
                withGeneratedColumns(tables),
                "generated columns are computed by the target, not copied, in",
                null,
                null);
    }

    static List<TableName> withGeneratedColumns(Collection<Table> tables) {
        return tables.stream()
                .filter(table -> table.columns().stream().anyMatch(Column::isGenerated))
                .map(Table::name)
                .toList();
    }

    static void checkAccess(
            CheckFindings findings,
            PgConnection source,
            RunOptions.Keyless keyless,
            Collection<Table> tables,
            Selection.Chosen chosen) {
        tables.stream()
                .filter(table -> !table.unlogged())
                .forEach(table -> checkIdentity(findings, source, keyless, table));
        MissingDefaults.problem(
                        source,
                        () -> tables.stream()
                                .filter(table -> table.key().isEmpty() && !table.unlogged())
                                .map(Table::oid)
                                .toList())
                .ifPresent(findings::obstacle);
        checkPrivileges(findings, source, tables.stream().map(Table::oid).toList(), chosen);
    }

    /**
     * Checks that our role may publish and read the tables. Publishing requires ownership, which also exempts from row
     * security unless that is forced.
     */
    static void checkPrivileges(CheckFindings findings, PgConnection source, List<Long> oids, Selection.Chosen chosen) {
        PlannerCalls.problem(source, oids).ifPresent(findings::obstacle);
        findings.requireStatements(
                Side.SOURCE,
                "publish tables that it does not own",
                MissingMemberships.find(
                                source,
                                "SELECT relowner FROM pg_class WHERE oid = ANY (?::oid[]) AND relpersistence = 'p'",
                                oids)
                        .withAlternative(
                                "give its tables to an ordinary role with ALTER TABLE ... OWNER TO, or leave them out with --exclude"));
        checkReadPrivileges(findings, source, chosen);
        List<String> withRowSecurity = source.queryStrings(
                "SELECT oid::regclass::text FROM pg_class WHERE oid = ANY (?::oid[]) AND relrowsecurity AND (relforcerowsecurity OR relpersistence <> 'p' AND row_security_active(oid)) ORDER BY 1",
                oids);
        if (!withRowSecurity.isEmpty()) {
            findings.requireStatements(
                    Side.SOURCE,
                    "see the rows that row security hides in " + Lists.abbreviate(withRowSecurity),
                    MissingMemberships.bypassRlsStatements(source));
        }
    }

    private static void checkFilter(CheckFindings findings, PgConnection source, Table table, Filter filter) {
        if (!filter.isNone()) {
            findings.tryCheck(
                    "try the filter of table " + table.name(),
                    () -> FilterChecks.obstacle(source, table, filter).ifPresent(findings::obstacle));
            findings.plan("target: replicate only " + table.name()
                    + filter.toPublishedTable(table).restrictions());
        }
    }

    private static void checkIdentity(
            CheckFindings findings, PgConnection source, RunOptions.Keyless keyless, Table table) {
        if (table.cannotBePublished()) {
            findings.obstacle(
                    "table " + table.name() + " needs REPLICA IDENTITY FULL and has a virtual generated column",
                    "PostgreSQL " + source.major() + " refuses to update such a table while it is published.",
                    "Give it a primary key and REPLICA IDENTITY DEFAULT, or leave it out with --exclude.");
        } else if (!table.hasUsableIdentity() && keyless == RunOptions.Keyless.REFUSE) {
            findings.obstacle(
                    "table " + table.name() + " has no usable key",
                    "Publishing it would make the application's UPDATEs and DELETEs fail.",
                    "Give it a primary key that is not deferrable, leave it out with --exclude, or use --keyless full.");
        } else if (!table.hasUsableIdentity()) {
            findings.plan("source: set REPLICA IDENTITY FULL on " + table.name() + ", which has no usable key");
        }
    }

    /**
     * Checks that our role may read the tables, their sequences and their parents, since pg_dump locks every table that
     * it describes. A privilege that will come with membership in an owner is not asked for separately.
     */
    private static void checkReadPrivileges(CheckFindings findings, PgConnection source, Selection.Chosen chosen) {
        List<Long> read = Stream.concat(
                        chosen.tables().stream()
                                .flatMap(table ->
                                        Stream.concat(Stream.of(table), chosen.relations().ancestors(table).stream())),
                        Sequences.replicatedWith(source, chosen).stream())
                .map(Relation::oid)
                .distinct()
                .toList();
        findings.requireStatements(Side.SOURCE, "read everything", source.queryStrings("""
                WITH owners AS MATERIALIZED (SELECT DISTINCT relowner FROM pg_class WHERE oid = ANY (?::oid[]) AND relpersistence = 'p')
                SELECT statement FROM pg_class c, LATERAL (
                    SELECT format('GRANT USAGE ON SCHEMA %s TO %I', relnamespace::regnamespace, current_user) WHERE NOT has_schema_privilege(relnamespace, 'USAGE')
                    UNION ALL SELECT format('GRANT SELECT ON %s TO %I', c.oid::regclass, current_user) WHERE NOT has_table_privilege(c.oid, 'SELECT')
                        AND NOT EXISTS (SELECT FROM owners WHERE has_table_privilege(owners.relowner, c.oid, 'SELECT'))) needed (statement)
                WHERE oid = ANY (?::oid[])
                """, chosen.tableOids(), read));
    }
}
