package org.pgtandem.internal.target.ddl;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.TableMatch;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.HashPartitions;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.RelationInfo;
import org.pgtandem.internal.target.store.MemberStore;
import org.pgtandem.internal.target.store.RelationStore;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableStore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Brings the stored tables and relations up to date with a command, whether or not it was carried out. */
final class DdlStateUpdater {
    private static final Logger LOG = LoggerFactory.getLogger(DdlStateUpdater.class);

    private final PgConnection target;
    private final SubscriptionState state;
    private final int sourceMajor;
    private final DdlCommand command;
    private final DdlScope scope;
    private final CopyRequests copyRequests;
    private final ChangedTables changed;
    private final TableStore tables;
    private final MemberStore members;

    DdlStateUpdater(
            PgConnection target,
            String id,
            int sourceMajor,
            DdlCommand command,
            DdlScope scope,
            CopyRequests copyRequests,
            ChangedTables changed) {
        this.changed = changed;
        this.target = target;
        this.state = new SubscriptionState(target, id);
        this.sourceMajor = sourceMajor;
        this.command = command;
        this.scope = scope;
        this.copyRequests = copyRequests;
        this.tables = state.tables();
        this.members = state.members();
    }

    void record(ReplayOutcome outcome, CommandExecution execution) {
        RelationStore relations = state.relations();
        if (!command.dropped().isEmpty()) {
            members.forgetDropped(command.droppedRelations());
            relations.forget(command.droppedRelations());
            state.steps().forgetThoseThatNeed(command.droppedRelations());
            state.problems().clearThoseOfFinishedWork();
        }
        Map<Long, TableName> others = new HashMap<>();
        for (RelationInfo relation : command.relations().values()) {
            Optional<StoredTable> member = scope.member(relation.oid());
            if (member.isPresent()) {
                relation.table()
                        .ifPresent(table -> update(member.get(), relation, table, outcome == ReplayOutcome.CARRIED));
            } else if (relation.created() && relation.table().isPresent()) {
                add(relation, relation.table().get(), execution.made().contains(relation.oid()));
            } else if (relation.created() && outcome != ReplayOutcome.LEFT_OUT) {
                others.put(relation.oid(), relation.name());
            }
            if (relation.kind() == 'p' && relation.created() && relation.selected()) {
                members.saveAddedParents(List.of(relation.oid()));
            }
        }
        if (execution.ranBySibling()) {
            relations.addAsSiblingsHave(others.keySet());
        } else if (!others.isEmpty()) {
            relations.add(others);
        }
    }

    private void add(RelationInfo relation, Table table, boolean created) {
        if (!relation.selected() || scope.isListed(table.oid())) {
            if (created) {
                // CREATE SCHEMA makes selected and unselected tables in one statement.
                target.execute("DROP TABLE " + table.name().sql() + " CASCADE");
            }
            return;
        }
        Map<Long, Filter> filters = state.filters().all();
        Filter filter = relation.lineage().stream()
                .map(filters::get)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(Filter.NONE);
        TableLayout layout = TableLayout.of(table, sourceMajor, filter);
        if (!created) {
            LOG.info("table {} is new, and takes its definition from the source's catalog", table.name());
            members.join(table, layout, relation.size().bytes(), 0, request(), false);
            copyRequests.add(table.oid());
            return;
        }
        tables.insert(table, layout, relation.membership(), relation.size().bytes(), 0);
        // The trigger knows nothing of filters, and gives up where it would have to wait.
        boolean published = relation.membership() != 0 && filter.isNone();
        if (published && !relation.createdWithRows() && !command.nested() && !isMisrouted(table)) {
            tables.markReady(List.of(table.oid()));
            return;
        }
        copyRequests.add(table.oid());
        if (!published && !table.unlogged()) {
            members.republish(List.of(table.oid()), request());
        }
    }

    private void update(StoredTable stored, RelationInfo relation, Table table, boolean carried) {
        TableLayout layout =
                TableLayout.of(table, sourceMajor, filterNow(stored.layout().filter(), relation, table));
        // Unless the target's table has the name too, it is out of date, or that of somebody else's table there.
        boolean trusted =
                table.name().equals(changed.nameOnTarget(stored).orElse(carried ? table.name() : stored.name()));
        if (trusted) {
            tables.saveLayout(table.oid(), layout, table.storage());
        } else if (carried) {
            changed.nameOnTarget(stored)
                    .ifPresent(name ->
                            tables.saveLayout(table.oid(), stored.layout().renamed(name), stored.storage()));
        }
        if (table.unlogged() == stored.streams()) {
            members.saveStreams(table.oid(), !table.unlogged());
        }
        boolean unpublished =
                !table.unlogged() && (relation.membership() == 0 || relation.membership() != stored.membership());
        // Publishing a table again also waits for the open writers, so that its copy has their rows.
        if ((unpublished || command.rewordsValues()) && stored.standing() == StoredTable.Standing.MEMBER) {
            copyRequests.restart(List.of(stored));
            members.republish(List.of(table.oid()), request());
        } else if (!trusted || (!layout.equals(stored.layout()) && (!stored.isReady() || !matches(table, layout)))) {
            copyRequests.restart(List.of(stored));
        }
    }

    private boolean matches(Table table, TableLayout layout) {
        return Tables.named(target, table.name())
                        .filter(found ->
                                TableMatch.obstacles(table, layout, found).isEmpty())
                        .isPresent()
                && !isMisrouted(table);
    }

    /** Such a table is queued, so that its copy blocks it and the stream goes on. */
    private boolean isMisrouted(Table table) {
        return !table.parents().isEmpty()
                && Tables.named(target, table.name())
                        .flatMap(found -> HashPartitions.problem(target, found))
                        .isPresent();
    }

    /** A list of columns follows a rename, as the publication's does, and a drop. */
    private Filter filterNow(Filter filter, RelationInfo relation, Table table) {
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

    /** The tables of one transaction are published together. No request by a user has a negative number. */
    private long request() {
        return -Integer.toUnsignedLong(command.xid());
    }
}
