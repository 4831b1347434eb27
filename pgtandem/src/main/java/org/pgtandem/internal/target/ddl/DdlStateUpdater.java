package org.pgtandem.internal.target.ddl;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TableMatch;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.HashPartitions;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.source.TableSizes;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.RelationInfo;
import org.pgtandem.internal.target.store.NewTable;
import org.pgtandem.internal.target.store.PublishingCause;
import org.pgtandem.internal.target.store.RelationStore;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableLifecycle;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Updates the stored state of tables and other relations after a command, whether or not the command was replayed. */
final class DdlStateUpdater {
    private static final Logger LOG = LoggerFactory.getLogger(DdlStateUpdater.class);

    private final PgConnection target;
    private final SubscriptionState state;
    private final Mapping mapping;
    private final int sourceMajor;
    private final DdlCommand command;
    private final DdlScope scope;
    private final CopyRequests copyRequests;
    private final ChangedTables changed;
    private final TableLifecycle lifecycle;

    DdlStateUpdater(
            PgConnection target,
            String id,
            Mapping mapping,
            int sourceMajor,
            DdlCommand command,
            DdlScope scope,
            CopyRequests copyRequests,
            ChangedTables changed) {
        this.changed = changed;
        this.target = target;
        this.state = new SubscriptionState(target, id);
        this.mapping = mapping;
        this.sourceMajor = sourceMajor;
        this.command = command;
        this.scope = scope;
        this.copyRequests = copyRequests;
        this.lifecycle = state.lifecycle();
    }

    void record(ReplayOutcome outcome, CommandExecution execution) {
        RelationStore relations = state.relations();
        if (!command.dropped().isEmpty()) {
            lifecycle.dropped(command.droppedRelations());
            relations.forget(command.droppedRelations());
            state.steps().deleteDependentOn(command.droppedRelations());
            state.problems().clearForFinishedWork();
        }
        Map<Long, TargetName> otherRelations = new HashMap<>();
        for (RelationInfo relation : command.relations().values()) {
            Optional<StoredTable> replicated = scope.replicatedTable(relation.oid());
            if (replicated.isPresent()) {
                relation.table()
                        .ifPresent(
                                table -> update(replicated.get(), relation, table, outcome == ReplayOutcome.CARRIED));
            } else if (relation.created() && relation.table().isPresent()) {
                add(relation, relation.table().get(), execution.createdTables().contains(relation.oid()));
            } else if (relation.created() && outcome != ReplayOutcome.LEFT_OUT) {
                otherRelations.put(relation.oid(), mapping.targetName(relation.name()));
            }
            if (relation.kind() == 'p' && relation.created() && relation.selected()) {
                state.members().saveAddedParents(List.of(relation.oid()));
            }
        }
        if (execution.wasAlreadyReplayed()) {
            relations.copyFromSameSourceSubscriptions(otherRelations.keySet());
        } else if (!otherRelations.isEmpty()) {
            relations.add(otherRelations);
        }
    }

    private void add(RelationInfo relation, Table table, boolean created) {
        if (!relation.selected() || scope.isStored(table.oid())) {
            if (created) {
                // The replay created a table that is not wanted. CREATE SCHEMA can create selected and unselected
                // tables in one statement.
                target.execute("DROP TABLE " + mapping.targetName(table.name()).sql() + " CASCADE");
            }
            return;
        }
        Filter filter = mapping.withFilters(state.filters().all()).filterOf(relation.lineage());
        NewTable added = new NewTable(
                table,
                mapping.table(table, sourceMajor, filter),
                new TableSizes.Size(relation.size().bytes(), 0));
        if (!created) {
            LOG.info("table {} is new, and takes its definition from the source's catalog", table.name());
            lifecycle.added(added, cause(), false);
            copyRequests.markQueued(table.oid());
            return;
        }
        // The trigger publishes a new table without its filter, and not at all if it would have to wait for a lock.
        boolean published = relation.membership() != 0 && filter.isNone();
        if (published && !relation.createdWithRows() && !command.nested() && !isMisrouted(table)) {
            lifecycle.selectedAsEqual(added, relation.membership());
            return;
        }
        lifecycle.selected(added, relation.membership());
        copyRequests.markQueued(table.oid());
        if (!published && !table.unlogged()) {
            lifecycle.unpublished(List.of(table.oid()), cause());
        }
    }

    private void update(StoredTable stored, RelationInfo relation, Table table, boolean replayed) {
        TableMapping mapped = mapping.table(
                table, sourceMajor, adjustedFilter(stored.mapping().filter(), relation, table));
        // If the target's table has another name than the recorded one, the recorded name is stale or belongs to an
        // unrelated table.
        boolean nameMatches = mapped.targetName()
                .equals(changed.nameOnTarget(stored).orElse(replayed ? mapped.targetName() : stored.targetName()));
        if (nameMatches) {
            lifecycle.definitionChanged(table.oid(), mapped, table.storage());
        } else if (replayed) {
            changed.nameOnTarget(stored)
                    .ifPresent(name -> lifecycle.definitionChanged(
                            table.oid(), stored.mapping().renamedByDdl(name), stored.storage()));
        }
        if (table.unlogged() == stored.logged()) {
            lifecycle.persistenceChanged(table.oid(), !table.unlogged());
        }
        boolean unpublished = !table.unlogged()
                && (relation.membership() == 0 || relation.membership() != stored.publicationRelOid());
        // Republishing a table also waits for the transactions that are writing to it, so that the new copy includes
        // their rows.
        if ((unpublished || command.changesValueText()) && stored.isMember()) {
            copyRequests.restart(List.of(stored));
            lifecycle.unpublished(List.of(table.oid()), cause());
        } else if (!nameMatches
                || (!mapped.equals(stored.mapping()) && (!stored.isReady() || !matchesTarget(table, mapped)))) {
            copyRequests.restart(List.of(stored));
        }
    }

    private boolean matchesTarget(Table table, TableMapping mapped) {
        return TargetTables.find(target, mapped.targetName())
                        .filter(found -> TableMatch.incompatibilities(table, mapped.layout(), found)
                                .isEmpty())
                        .isPresent()
                && !isMisrouted(table);
    }

    /**
     * Whether the table is a hash partition whose rows the target would route differently. Such a table is queued, so
     * that its copy blocks only that table and the stream continues.
     */
    private boolean isMisrouted(Table table) {
        return !table.parents().isEmpty()
                && TargetTables.find(target, mapping.targetName(table.name()))
                        .flatMap(found -> HashPartitions.problem(target, found))
                        .isPresent();
    }

    /**
     * Returns the filter with its column list adjusted for renamed and dropped columns. The new names come from the
     * publication's column list, which follows renames.
     */
    private Filter adjustedFilter(Filter filter, RelationInfo relation, Table table) {
        List<String> remaining = filter.columns().stream()
                .filter(table.columnsByName()::containsKey)
                .toList();
        List<String> columns = relation.listedColumns().isEmpty()
                ? remaining
                : relation.listedColumns().stream().sorted().toList();
        boolean explained =
                !relation.listedColumns().isEmpty() || !command.dropped().isEmpty();
        return remaining.size() < filter.columns().size() && explained && !columns.isEmpty()
                ? new Filter(filter.condition(), columns)
                : filter;
    }

    /**
     * Returns the cause to store for tables that must be published. Tables of the same source transaction share a
     * cause, and are published together.
     */
    private PublishingCause cause() {
        return PublishingCause.ofDdl(command.xid());
    }
}
