package org.pgtandem.internal.check;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.HashPartitions;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Sequences;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.source.ExcludedObjects;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.HeapLimits;
import org.pgtandem.model.CheckReport;

/** Checks the tables that are about to be added to a subscription. */
public final class AddChecks {
    private AddChecks() {}

    /**
     * Runs the checks on both sides, and returns what they found.
     *
     * @param mapping includes the filters of the added tables
     * @param after all tables of the subscription, the added ones included
     */
    public static CheckReport run(
            PgConnection source,
            PgConnection target,
            StoredSubscription subscription,
            Mapping mapping,
            List<Relation> added,
            Selection.Chosen after,
            boolean replace) {
        HeapLimits.requireRoomForTables(after.tableOids().size());
        CheckFindings findings = new CheckFindings();
        SubscriptionSettings settings = subscription.settings();
        Map<Long, Filter> filters = added.stream()
                .collect(Collectors.toMap(Relation::oid, table -> mapping.filterOf(after.relations(), table)));
        Collection<Table> tables = Tables.read(source, filters.keySet()).values();
        findings.tryCheck(
                "check the source's tables",
                () -> SourceTableChecks.check(findings, source, settings.keyless(), tables, after, filters));
        List<TargetName> names =
                tables.stream().map(table -> mapping.targetName(table.name())).toList();
        OtherSubscriptions otherSubscriptions = new OtherSubscriptions(target, subscription);
        otherSubscriptions.usagesOfTables(names).forEach(claim -> findings.obstacle(claim.tableProblem()));
        otherSubscriptions
                .usagesOfSequences(mapping.targetNames(Sequences.replicatedWith(source, after)))
                .forEach(claim -> findings.obstacle(claim.sequenceProblem()));
        Map<TargetName, Table> present = TargetTables.findAll(target, names);
        TargetTableChecks onTarget = new TargetTableChecks(findings, target);
        for (Table table : tables) {
            TableMapping mapped = mapping.table(table, source.major(), filters.getOrDefault(table.oid(), Filter.NONE));
            if (settings.noSchema() || present.containsKey(mapped.targetName())) {
                onTarget.checkPresent(
                        table,
                        mapped,
                        present.get(mapped.targetName()),
                        replace ? null : "Add it with --replace to have them replaced.");
            }
        }
        onTarget.checkPrivileges(present.values(), List.of());
        if (!settings.noSchema()) {
            HashPartitions.problem(source, filters.keySet()).ifPresent(findings::obstacle);
            onTarget.checkRowSecurity(source, filters.keySet());
            new CreationChecks(findings, source, target, settings).checkRoles();
            new CodeChecks(findings, source, target, settings).run(after);
            ExcludedObjects.of(source, after).problem().ifPresent(findings::obstacle);
        }
        return findings;
    }
}
