package org.pgtandem.internal.check;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.pgtandem.internal.check.inventory.Inventory;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Sequences;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.source.ExcludedObjects;
import org.pgtandem.internal.source.TableSizes;
import org.pgtandem.internal.source.dump.AdoptedObjects;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.ByteCounts;
import org.pgtandem.internal.util.HeapLimits;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.TableFilter;

/** Checks the tables that a new subscription selects, and our roles' privileges on them, on both sides. */
final class TableChecks {
    /**
     * Builds one query for each sequence, which returns its name if it is behind its column. Only columns that lead a
     * unique index are included, because their largest value is cheap to read.
     */
    private static final String BEHIND_QUERIES = """
            SELECT format('SELECT %L FROM %s WHERE last_value < (SELECT max(%I) FROM %s)', seqrelid::regclass, seqrelid::regclass, attname, attrelid::regclass)
            FROM pg_sequence JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = seqrelid AND deptype IN ('a', 'i')
            JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
            WHERE attrelid = ANY (?::oid[]) AND seqincrement > 0 AND NOT seqcycle AND atttypid IN (20, 21, 23)
              AND EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indkey[0] = attnum AND indisunique AND indpred IS NULL)
            """;

    private final CheckFindings findings;
    private final PgConnection source;
    private final SubscriptionSettings settings;
    private final Mapping mapping;
    private final AdoptedObjects adopted;
    private final Selection.Chosen chosen;
    private final Collection<Table> tables;
    private final Map<Long, Filter> filters = new HashMap<>();

    TableChecks(
            CheckFindings findings,
            PgConnection source,
            SubscriptionSettings settings,
            Mapping mapping,
            List<TableFilter> given,
            AdoptedObjects adopted) {
        this.mapping = mapping;
        this.adopted = adopted;
        this.findings = findings;
        this.source = source;
        this.settings = settings;
        this.chosen = settings.selection().apply(new Relations(source, adopted.relations()));
        HeapLimits.requireRoomForTables(chosen.tableOids().size());
        this.tables = Tables.read(source, chosen.tableOids()).values();
        findings.tryCheck("read the filters", () -> {
            Mapping filtering = mapping.withFilters(FilterChecks.resolve(chosen.relations(), given));
            chosen.tables().forEach(table -> filters.put(table.oid(), filtering.filterOf(chosen.relations(), table)));
        });
    }

    void checkSource() {
        PatternChecks.check(
                findings, settings.selection(), List.of(chosen.relations(), Relations.ofExtensions(source)));
        checkLeftOut();
        SourceTableChecks.check(findings, source, settings.keyless(), tables, chosen, filters);
        checkWhatDoesNotStream();
        checkSequences();
        long bytes = TableSizes.read(source, chosen.tableOids()).values().stream()
                .mapToLong(TableSizes.Size::bytes)
                .sum();
        findings.plan("target: copy " + tables.size() + " tables, " + ByteCounts.format(bytes) + " without indexes");
    }

    void checkTarget(PgConnection target) {
        OtherSubscriptions.ofNew(source, target).ifPresent(this::checkOtherSubscriptions);
        Map<TargetName, Table> present = TargetTables.findAll(target, mapping.targetNames(chosen.tables()));
        if (settings.noSchema()) {
            TargetTableChecks checks = new TargetTableChecks(findings, target);
            tables.forEach(table -> checks.checkPresent(
                    table,
                    mapping.table(table, source.major(), filters.getOrDefault(table.oid(), Filter.NONE)),
                    present.get(mapping.targetName(table.name())),
                    "Empty it, or leave it out with --exclude."));
            checks.checkPrivileges(present.values(), mapping.targetNames(Sequences.replicatedWith(source, chosen)));
        } else if (!present.isEmpty()) {
            findings.obstacle(
                    "the target already has these tables: " + Lists.abbreviate(present.keySet()),
                    null,
                    "Use an empty database, leave them out with --exclude, or empty them and use --no-schema.");
        }
        if (!settings.noSchema()) {
            new TargetTableChecks(findings, target).checkRowSecurity(source, chosen.tableOids());
        }
        new FenceChecks(findings, source, target).warnInAdvance(chosen);
        ExtensionChecks.run(findings, source, target, settings, adopted);
        if (settings.selection().includes().isEmpty()
                && source.queryBoolean("SELECT true FROM pg_largeobject_metadata LIMIT 1")
                && target.queryBoolean("SELECT true FROM pg_largeobject_metadata LIMIT 1")) {
            findings.obstacle(
                    "both sides have large objects, and their OIDs may collide",
                    null,
                    "Use an empty database, or choose tables with --table, which copies no large objects.");
        }
    }

    private void checkOtherSubscriptions(OtherSubscriptions otherSubscriptions) {
        otherSubscriptions
                .usagesOfTables(tables.stream()
                        .map(table -> mapping.targetName(table.name()))
                        .toList())
                .stream()
                .findFirst()
                .ifPresent(claim -> findings.obstacle(claim.tableProblem()));
        otherSubscriptions
                .usagesOfSequences(mapping.targetNames(Sequences.replicatedWith(source, chosen)))
                .forEach(claim -> findings.obstacle(claim.sequenceProblem()));
    }

    private void checkLeftOut() {
        findings.warnOfOmissions(Inventory.predictOmissions(source, settings));
        if (settings.noSchema()) {
            return;
        }
        ExcludedObjects excluded = ExcludedObjects.of(source, chosen);
        findings.warnOf(
                chosen.emptyParents().stream().map(Relation::name).toList(),
                "created without their rows, because selected tables inherit from them",
                null,
                null);
        excluded.problem().ifPresent(findings::obstacle);
    }

    private void checkWhatDoesNotStream() {
        findings.warnOf(
                tables.stream().filter(Table::unlogged).map(Table::name).toList(),
                "the changes of unlogged tables do not stream, and arrive only with `wait` and `cutover`",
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
        long largeObjects = source.queryLong("SELECT count(*) FROM pg_largeobject_metadata");
        if (largeObjects == 0 || !settings.includes().isEmpty()) {
            return;
        }
        findings.warning(
                "the source's " + largeObjects
                        + " large objects are copied, and their later changes arrive only with `wait` and `cutover`",
                null,
                null);
        findings.requireStatements(
                Side.SOURCE,
                "read all large objects",
                MissingMemberships.find(source, """
                SELECT lomowner FROM pg_largeobject_metadata WHERE NOT pg_has_role(lomowner, 'USAGE')
                AND NOT EXISTS (SELECT FROM aclexplode(lomacl) WHERE privilege_type = 'SELECT' AND CASE grantee WHEN 0 THEN true ELSE pg_has_role(grantee, 'USAGE') END)
                """)
                        .withAlternative("grant our role SELECT on each of its large objects"));
    }

    private void checkSequences() {
        List<String> behind = new ArrayList<>();
        for (List<String> batch : Lists.split(source.queryStrings(BEHIND_QUERIES, chosen.tableOids()), 100)) {
            try {
                behind.addAll(source.queryUnprepared(String.join(" UNION ALL ", batch), row -> row.text(1)));
            } catch (DatabaseException failure) {
                // This is only a warning, so these sequences are skipped if a privilege is missing (another check
                // reports that), if DDL has locked a table, or if a table's index cannot be planned without a search
                // path.
                if (!failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE, DatabaseException.LOCK_NOT_AVAILABLE)
                        && !failure.mayLackSearchPath()) {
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
