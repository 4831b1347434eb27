package org.pgtandem.check;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.pgtandem.catalog.Column;
import org.pgtandem.catalog.Layout;
import org.pgtandem.catalog.Lists;
import org.pgtandem.catalog.NamePattern;
import org.pgtandem.catalog.Relation;
import org.pgtandem.catalog.Relations;
import org.pgtandem.catalog.Selection;
import org.pgtandem.catalog.Sizes;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.TableMatch;
import org.pgtandem.catalog.TableName;
import org.pgtandem.catalog.Tables;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Side;
import org.pgtandem.connect.Sql;
import org.pgtandem.copy.Sequences;
import org.pgtandem.schema.LeftOut;
import org.pgtandem.source.TableSizes;
import org.pgtandem.state.Settings;

/** What the selected tables must be like, and what our roles must be allowed to do with them. */
final class TableChecks {
    /** Sequences that an indexed column owns, so that its largest value is cheap to read. */
    private static final String BEHIND_QUERIES = """
            SELECT format('SELECT %L FROM %s WHERE last_value < (SELECT max(%I) FROM %s)', seqrelid::regclass, seqrelid::regclass, attname, attrelid::regclass)
            FROM pg_sequence JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = seqrelid AND deptype IN ('a', 'i')
            JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
            WHERE attrelid = ANY (?::oid[]) AND seqincrement > 0 AND NOT seqcycle AND atttypid IN (20, 21, 23)
              AND EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indkey[0] = attnum AND indisunique AND indpred IS NULL)
            """;

    private final Findings findings;
    private final Database source;
    private final Settings settings;
    private final Selection.Chosen chosen;
    private final Collection<Table> tables;

    TableChecks(Findings findings, Database source, Settings settings) {
        this.findings = findings;
        this.source = source;
        this.settings = settings;
        this.chosen = settings.selection().apply(new Relations(source));
        this.tables = Tables.read(source, chosen.tableOids()).values();
    }

    void checkSource() {
        checkPatterns();
        checkLeftOut();
        SourceTableChecks.check(findings, source, settings.keyless(), tables, chosen);
        checkWhatDoesNotStream();
        checkSequences();
        long bytes = TableSizes.read(source, chosen.tableOids()).values().stream()
                .mapToLong(TableSizes.Size::bytes)
                .sum();
        findings.plan("target: copy " + tables.size() + " tables, " + Sizes.describe(bytes) + " without indexes");
    }

    void checkTarget(Database target) {
        Map<TableName, Table> present =
                Tables.named(target, tables.stream().map(Table::name).toList());
        if (settings.noSchema()) {
            tables.forEach(table -> checkPresent(target, table, present.get(table.name())));
            checkPrivileges(target, present.values());
        } else if (!present.isEmpty()) {
            findings.obstacle(
                    "the target already has these tables: " + Lists.some(present.keySet()),
                    null,
                    "Use an empty database, leave them out with --exclude, or empty them and use --no-schema.");
        }
        if (!settings.noSchema()
                && source.holds(
                        "SELECT true FROM pg_class WHERE oid = ANY (?::oid[]) AND relrowsecurity AND relforcerowsecurity",
                        chosen.tableOids())) {
            findings.require(
                    Side.TARGET,
                    "write to tables with forced row security",
                    target.texts(
                            "SELECT format('ALTER ROLE %I BYPASSRLS', rolname) FROM pg_roles WHERE rolname = current_user AND NOT rolsuper AND NOT rolbypassrls"));
        }
        if (settings.selection().includes().isEmpty()
                && source.holds("SELECT true FROM pg_largeobject_metadata LIMIT 1")
                && target.holds("SELECT true FROM pg_largeobject_metadata LIMIT 1")) {
            findings.obstacle(
                    "both sides have large objects, and their OIDs may collide",
                    null,
                    "Use an empty database, or choose tables with --table, which copies no large objects.");
        }
    }

    private void checkPresent(Database target, Table table, @Nullable Table present) {
        if (present == null) {
            findings.obstacle(
                    "the target has no table " + table.name(),
                    null,
                    "Create it, leave it out with --exclude, or run without --no-schema.");
            return;
        }
        List<String> obstacles = TableMatch.obstacles(table, Layout.of(table, source.major()), present);
        if (!obstacles.isEmpty()) {
            findings.obstacle(
                    "table " + table.name() + " does not match on the target",
                    String.join(" ", obstacles),
                    "Alter the target's table.");
        }
        if (target.holds(
                "SELECT has_table_privilege(?::oid, 'SELECT') AND has_schema_privilege(?, 'USAGE')",
                present.oid(),
                present.name().schema())) {
            findings.attempt("look into table " + table.name() + " on the target", () -> {
                if (target.holds("SELECT true FROM " + present.rows() + " LIMIT 1")) {
                    findings.obstacle(
                            "table " + table.name() + " has rows on the target",
                            null,
                            "Empty it, or leave it out with --exclude.");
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

    private void checkPrivileges(Database target, Collection<Table> present) {
        findings.require(
                Side.TARGET,
                "write to the tables",
                target.texts(
                        """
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
                """,
                        present.stream().map(Table::oid).toList(),
                        sequenceNames(TableName::schema),
                        sequenceNames(TableName::name)));
    }

    private List<String> sequenceNames(Function<TableName, String> part) {
        return Sequences.belongingTo(source, chosen).stream()
                .map(Relation::name)
                .map(part)
                .toList();
    }

    private void checkPatterns() {
        for (String pattern : settings.selection().includes()) {
            if (chosen.relations().matching(new NamePattern(pattern)).stream().noneMatch(Relation::isTable)) {
                findings.obstacle(
                        "no table on the source matches --table " + pattern,
                        null,
                        "Name its schema too, and put names with capitals in double quotes.");
            }
        }
        findings.warnOf(
                settings.selection().excludes().stream()
                        .filter(pattern -> chosen.relations()
                                .matching(new NamePattern(pattern))
                                .isEmpty())
                        .toList(),
                "nothing on the source matches --exclude",
                null,
                null);
    }

    private void checkLeftOut() {
        findings.warnOf(
                chosen.leftOut().stream().map(Relation::name).toList(), "not selected, and left out", null, null);
        if (settings.noSchema()) {
            return;
        }
        LeftOut leftOut = LeftOut.of(source, chosen);
        findings.warnOf(leftOut.dependents(), "left out, because they depend on what is not selected", null, null);
        findings.warnOf(
                chosen.emptyParents().stream().map(Relation::name).toList(),
                "created without their rows, because selected tables inherit from them",
                null,
                null);
        if (!leftOut.conflicts().isEmpty()) {
            findings.obstacle(
                    "these tables cannot be created without ones that are not selected: "
                            + Lists.some(leftOut.conflicts()),
                    "A column's type or default needs them.",
                    "Select both, or neither.");
        }
    }

    private void checkWhatDoesNotStream() {
        findings.warnOf(
                tables.stream().filter(Table::unlogged).map(Table::name).toList(),
                "unlogged tables are copied once, and their later changes do not stream",
                null,
                "Use ALTER TABLE ... SET LOGGED on the source if they must.");
        findings.warnOf(
                chosen.relations().all().stream()
                        .filter(relation -> relation.kind() == 'f')
                        .map(Relation::name)
                        .toList(),
                "foreign tables are defined on the target, and no rows are copied for them",
                null,
                null);
        long largeObjects = source.number("SELECT count(*) FROM pg_largeobject_metadata");
        if (largeObjects == 0) {
            return;
        }
        if (!settings.selection().includes().isEmpty()) {
            findings.warning(
                    "the source's " + largeObjects
                            + " large objects are not copied when tables are chosen with --table",
                    null,
                    null);
            return;
        }
        findings.warning(
                "the source's " + largeObjects
                        + " large objects are copied once, and their later changes do not stream",
                null,
                null);
        findings.require(Side.SOURCE, "read all large objects", source.texts("""
                SELECT DISTINCT format('GRANT %s TO %I', lomowner::regrole, current_user) FROM pg_largeobject_metadata WHERE NOT pg_has_role(lomowner, 'USAGE')
                AND NOT EXISTS (SELECT FROM aclexplode(lomacl) WHERE privilege_type = 'SELECT' AND CASE grantee WHEN 0 THEN true ELSE pg_has_role(grantee, 'USAGE') END)
                """));
    }

    private void checkSequences() {
        List<String> behind = new ArrayList<>();
        for (List<String> some : Lists.split(source.texts(BEHIND_QUERIES, chosen.tableOids()), 100)) {
            try {
                behind.addAll(source.queryOnce(String.join(" UNION ALL ", some), row -> row.text(1)));
            } catch (DatabaseException failure) {
                // Missing privileges are reported by themselves, and a table that DDL has locked is not worth a wait.
                if (!failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE, DatabaseException.LOCK_NOT_AVAILABLE)) {
                    throw failure;
                }
            }
        }
        findings.warnOf(
                behind,
                "these sequences are behind their columns on the source, and will be so on the target",
                "An insert that draws from one can fail.",
                "Move them with setval on the source.");
    }
}
