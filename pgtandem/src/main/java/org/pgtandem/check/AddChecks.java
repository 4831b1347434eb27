package org.pgtandem.check;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.catalog.Filter;
import org.pgtandem.catalog.HashPartitions;
import org.pgtandem.catalog.Layout;
import org.pgtandem.catalog.Limits;
import org.pgtandem.catalog.Relation;
import org.pgtandem.catalog.Selection;
import org.pgtandem.catalog.Sequences;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.TableName;
import org.pgtandem.catalog.Tables;
import org.pgtandem.connect.Database;
import org.pgtandem.model.CheckReport;
import org.pgtandem.schema.LeftOut;
import org.pgtandem.state.Neighbours;
import org.pgtandem.state.Settings;
import org.pgtandem.state.StoredSubscription;

/** The checks for tables that are added to a subscription. */
public final class AddChecks {
    private AddChecks() {}

    /**
     * @param added the added tables, with their filters
     * @param after all tables of the subscription, the added ones included
     */
    public static CheckReport run(
            Database source,
            Database target,
            StoredSubscription subscription,
            Map<Relation, Filter> added,
            Selection.Chosen after,
            boolean replace) {
        Limits.requireRoomForTables(after.tableOids().size());
        Findings findings = new Findings();
        Settings settings = subscription.settings();
        Map<Long, Filter> filters = added.entrySet().stream()
                .collect(Collectors.toMap(entry -> entry.getKey().oid(), Map.Entry::getValue));
        Collection<Table> tables = Tables.read(source, filters.keySet()).values();
        findings.attempt(
                "check the source's tables",
                () -> SourceTableChecks.check(findings, source, settings.keyless(), tables, after, filters));
        List<TableName> names = tables.stream().map(Table::name).toList();
        Neighbours neighbours = new Neighbours(target, subscription);
        neighbours.claimsOnTables(names).forEach(claim -> findings.obstacle(claim.onTable()));
        neighbours
                .claimsOnSequences(Sequences.belongingTo(source, after).stream()
                        .map(Relation::name)
                        .toList())
                .forEach(claim -> findings.obstacle(claim.onSequence()));
        Map<TableName, Table> present = Tables.named(target, names);
        TargetTableChecks onTarget = new TargetTableChecks(findings, target);
        for (Table table : tables) {
            if (settings.noSchema() || present.containsKey(table.name())) {
                onTarget.checkPresent(
                        table,
                        Layout.of(table, source.major(), filters.getOrDefault(table.oid(), Filter.NONE)),
                        present.get(table.name()),
                        replace ? null : "Add it with --replace to have them replaced.");
            }
        }
        onTarget.checkPrivileges(present.values(), List.of());
        if (!settings.noSchema()) {
            HashPartitions.problem(source, filters.keySet()).ifPresent(findings::obstacle);
            onTarget.checkRowSecurity(source, filters.keySet());
            new CreationChecks(findings, source, target, settings).checkRoles();
            new CodeChecks(findings, source, target, settings).run(after);
            LeftOut.of(source, after).obstacle().ifPresent(findings::obstacle);
        }
        return findings;
    }
}
