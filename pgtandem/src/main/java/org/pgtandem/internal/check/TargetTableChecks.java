package org.pgtandem.internal.check;

import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TableMatch;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.util.Lists;

/** Checks that tables on the target match the source's, and that our role can write to them. */
final class TargetTableChecks {
    private static final String MISSING_PRIVILEGES = """
            SELECT statement FROM pg_class c, LATERAL (
                SELECT format('GRANT USAGE ON SCHEMA %s TO %I', relnamespace::regnamespace, current_user) WHERE NOT has_schema_privilege(relnamespace, 'USAGE')
                UNION ALL SELECT format('GRANT %s ON %s TO %I', string_agg(privilege, ', '), c.oid::regclass, current_user)
                FROM unnest('{SELECT, INSERT, UPDATE, DELETE}'::text[]) privilege WHERE NOT has_table_privilege(c.oid, privilege) HAVING count(*) > 0
                UNION ALL SELECT format('ALTER ROLE %I BYPASSRLS', current_user) WHERE row_security_active(c.oid)) needed (statement)
            WHERE oid = ANY (?::oid[])
            UNION ALL SELECT format('GRANT SELECT, UPDATE ON SEQUENCE %s TO %I', seqrelid::regclass, current_user)
            FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
            WHERE (nspname, relname) IN (SELECT * FROM unnest(?::name[], ?::name[]))
              AND NOT (has_sequence_privilege(seqrelid, 'SELECT') AND has_sequence_privilege(seqrelid, 'UPDATE'))
            """;

    /**
     * Lists the owners of the tables that we must alter to suspend constraints: the given tables that have a trigger or
     * rule, and the tables that have a foreign key from or to a given one.
     */
    private static final String SUSPENDED_CONSTRAINT_OWNERS = """
            SELECT relowner FROM pg_class c, (SELECT ?::oid[]) given (tables) WHERE c.oid IN (
                SELECT coalesce(conrelid, tgrelid) FROM pg_trigger LEFT JOIN pg_constraint k ON k.oid = tgconstraint
                WHERE tgrelid = ANY (tables) AND tgenabled = 'O' AND coalesce(contype, 't') IN ('f', 't')
                UNION ALL SELECT ev_class FROM pg_rewrite WHERE ev_class = ANY (tables) AND ev_enabled = 'O')
            """;

    private final CheckFindings findings;
    private final PgConnection target;

    TargetTableChecks(CheckFindings findings, PgConnection target) {
        this.findings = findings;
        this.target = target;
    }

    /**
     * Checks a table that must already exist on the target.
     *
     * @param fixForRows what to advise if the target's table has rows; null if it may have them
     */
    void checkPresent(Table table, TableMapping mapping, @Nullable Table present, @Nullable String fixForRows) {
        if (present == null) {
            findings.obstacle(
                    "the target has no table " + mapping.targetName(),
                    null,
                    "Create it: with --no-schema, pgtandem does not.");
            return;
        }
        List<String> obstacles = TableMatch.incompatibilities(table, mapping.layout(), present);
        if (!obstacles.isEmpty()) {
            findings.obstacle(
                    "table " + table.name() + " does not match on the target",
                    String.join(" ", obstacles),
                    "Alter the target's table.");
        }
        if (fixForRows != null
                && target.queryBoolean(
                        "SELECT has_table_privilege(?::oid, 'SELECT') AND has_schema_privilege(?, 'USAGE')",
                        present.oid(),
                        present.name().schema())) {
            findings.tryCheck("read table " + table.name() + " on the target", () -> {
                if (present.hasRows(target)) {
                    findings.obstacle("table " + table.name() + " has rows on the target", null, fixForRows);
                }
            });
        }
        if (!table.key().isEmpty()
                && table.key().stream()
                        .noneMatch(name ->
                                present.findColumn(name).map(Column::leadsIndex).orElse(false))) {
            findings.warning(
                    "table " + table.name() + " has no index on its key on the target",
                    "Each batch of updates will scan it.",
                    "Create an index on (" + Sql.identifiers(table.key()) + ").");
        }
    }

    /**
     * Checks that our role can write to tables that are still to be created on the target, and will force row security.
     */
    void checkRowSecurity(PgConnection source, Collection<Long> oids) {
        List<String> withForcedRowSecurity = source.queryStrings(
                "SELECT oid::regclass::text FROM pg_class WHERE oid = ANY (?::oid[]) AND relrowsecurity AND relforcerowsecurity ORDER BY 1",
                oids);
        if (!withForcedRowSecurity.isEmpty()) {
            findings.requireStatements(
                    Side.TARGET,
                    "write past the forced row security of " + Lists.abbreviate(withForcedRowSecurity),
                    MissingMemberships.bypassRlsStatements(target));
        }
    }

    void checkPrivileges(Collection<Table> present, List<TargetName> sequences) {
        if (SuspendedConstraints.isNeeded(target)) {
            findings.requireStatements(
                    Side.TARGET,
                    "suspend the foreign keys, triggers and rules of tables that it does not own",
                    MissingMemberships.find(
                            target,
                            SUSPENDED_CONSTRAINT_OWNERS,
                            present.stream().map(Table::oid).toList()));
        }
        findings.requireStatements(
                Side.TARGET,
                "write to the tables",
                target.queryStrings(
                        MISSING_PRIVILEGES,
                        present.stream().map(Table::oid).toList(),
                        sequences.stream().map(TargetName::schema).toList(),
                        sequences.stream().map(TargetName::name).toList()));
    }
}
