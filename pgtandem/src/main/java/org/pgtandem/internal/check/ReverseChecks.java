package org.pgtandem.internal.check;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TableMatch;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.Problem;

/** Checks that a reverse subscription could replicate a cutover's target back to its source. */
public final class ReverseChecks {
    private static final String MESSAGE_PREFIX = "for --reverse, whose source is today's target: ";

    private final CheckFindings reverseFindings = CheckFindings.swapped();
    private final CommandContext reversed;
    private final SubscriptionSettings settings;
    private final List<StoredTable> tables;

    /**
     * Prepares the checks.
     *
     * @param tables the tables of the subscription that is to be cut over
     */
    public ReverseChecks(CommandContext context, SubscriptionSettings settings, List<StoredTable> tables) {
        this.reversed = context.reversed();
        this.settings = settings;
        this.tables = tables;
    }

    public void addTo(CheckFindings findings, Scope scope) {
        try (Scope checkScope = scope.child()) {
            Optional<PgConnection> newPrimary = reverseFindings.connect(checkScope, reversed.source());
            Optional<PgConnection> oldPrimary = reverseFindings.connect(checkScope, reversed.target());
            if (newPrimary.isPresent() && oldPrimary.isPresent()) {
                new ServerChecks(reverseFindings, newPrimary.get()).checkSource(checkScope, reversed.source(), 0, 1);
                new ServerChecks(reverseFindings, oldPrimary.get()).checkTarget(0);
                checkTables(newPrimary.get(), oldPrimary.get());
                warn(findings, newPrimary.get(), oldPrimary.get());
            }
        }
        reverseFindings
                .obstacles()
                .forEach(problem -> findings.obstacle(Problem.of(
                        MESSAGE_PREFIX + problem.message(),
                        problem.detail().orElse(null),
                        problem.hint().orElse(null))));
    }

    private void checkTables(PgConnection newPrimary, PgConnection oldPrimary) {
        List<TableName> filtered = tables.stream()
                .filter(table -> !table.mapping().filter().isNone())
                .map(StoredTable::name)
                .toList();
        if (!filtered.isEmpty()) {
            reverseFindings.obstacle(
                    "these tables have filters: " + Lists.abbreviate(filtered),
                    "New rows would meet the rows and columns that were never replicated.",
                    "Cut over without --reverse, or remove those tables first.");
            return;
        }
        Mapping reverseMapping = Mapping.of(reversed);
        Map<TargetName, Table> copies = TargetTables.findAll(
                newPrimary, tables.stream().map(StoredTable::targetName).toList());
        Map<TargetName, Table> originals = TargetTables.findAll(
                oldPrimary,
                tables.stream()
                        .map(table ->
                                reverseMapping.targetName(table.targetName().toTableName()))
                        .toList());
        for (Table copy : copies.values()) {
            TableMapping mapped = reverseMapping.table(copy, newPrimary.major(), Filter.NONE);
            checkTable(copy, mapped.layout(), originals.get(mapped.targetName()));
        }
        List<Long> oids = copies.values().stream().map(Table::oid).toList();
        SourceTableChecks.checkAccess(
                reverseFindings,
                newPrimary,
                settings.keyless(),
                copies.values(),
                settings.selection().chooseExactly(new Relations(newPrimary), oids));
        new TargetTableChecks(reverseFindings, oldPrimary).checkPrivileges(originals.values(), List.of());
    }

    private void checkTable(Table copy, TableLayout layout, @Nullable Table original) {
        if (copy.partitioned()) {
            reverseFindings.obstacle(
                    "table " + copy.name() + " is partitioned on the new primary only",
                    null,
                    "Cut over without --reverse.");
        } else if (original != null) {
            List<String> mismatches = TableMatch.incompatibilities(copy, layout, original);
            if (!mismatches.isEmpty()) {
                reverseFindings.obstacle(
                        "table " + copy.name() + " does not match",
                        String.join(" ", mismatches),
                        "Make the two tables alike.");
            }
        }
    }

    private void warn(CheckFindings findings, PgConnection newPrimary, PgConnection oldPrimary) {
        if (settings.ddl() != DdlMode.OFF && !DdlCapture.isAllowed(newPrimary)) {
            findings.warning(
                    "our role on the target may not create event triggers, so the reverse subscription reads schema changes from its catalog",
                    null,
                    null);
        }
        if (SuspendedConstraints.isNeeded(oldPrimary)) {
            findings.warning(
                    "our role on the source may not set session_replication_role, so the reverse subscription suspends the old primary's foreign keys, triggers and rules",
                    "A failback or `drop` puts them back.",
                    null);
        }
        if (newPrimary.major() > oldPrimary.major()) {
            findings.warning(
                    "the reverse subscription replicates from PostgreSQL " + newPrimary.major() + " to "
                            + oldPrimary.major(),
                    "DDL or a value that the older version lacks will block it.",
                    null);
        }
    }
}
