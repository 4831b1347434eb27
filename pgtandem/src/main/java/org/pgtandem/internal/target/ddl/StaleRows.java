package org.pgtandem.internal.target.ddl;

import java.util.List;
import java.util.Set;
import java.util.function.BooleanSupplier;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.util.Lists;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Removes what a command can fail on only because the target is not complete yet: pending steps and out-of-date rows. */
final class StaleRows {
    private static final Logger LOG = LoggerFactory.getLogger(StaleRows.class);

    private static final String[] DATA_ERROR_CLASSES = {"22", "23"};

    private static final String REFERENCING_TABLES = """
            SELECT DISTINCT nspname, relname FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
            WHERE confrelid IN (SELECT to_regclass(name) FROM unnest(?::text[]) name) AND confrelid <> conrelid
            """;

    private final PgConnection target;
    private final SubscriptionState state;
    private final DdlCommand command;
    private final CopyRequests copyRequests;
    private final ChangedTables changed;
    private final PendingSteps steps;
    private final RewrittenTables rewrittenTables;

    StaleRows(
            ReplayContext context,
            CopyRequests copyRequests,
            ChangedTables changed,
            PendingSteps steps,
            RewrittenTables rewrittenTables) {
        this.target = context.target();
        this.state = context.state();
        this.command = context.command();
        this.copyRequests = copyRequests;
        this.changed = changed;
        this.steps = steps;
        this.rewrittenTables = rewrittenTables;
    }

    /** Tries to remove the cause of a failure. Returns whether a retry may now succeed. */
    boolean removeCauseOf(DatabaseException failure) {
        BooleanSupplier emptyRewritten = () -> rewrittenTables.empty("On the old rows: " + failure.explanation());
        if (!failure.hasState(DATA_ERROR_CLASSES)) {
            return steps.runEarly(step -> true) || emptyRewritten.getAsBoolean();
        }
        // A table that is not ready may have stale or missing rows, which can violate a foreign key between it and a
        // ready table.
        return empty(changed.notReady(), failure)
                || emptyRewritten.getAsBoolean()
                || (state.tables().readyVersion().isEmpty()
                        && (empty(changed.all(), failure) || empty(tablesReferencing(changed.all()), failure)));
    }

    private boolean empty(List<StoredTable> tables, DatabaseException failure) {
        boolean hadRows = copyRequests.empty(tables);
        if (hadRows && tables.stream().anyMatch(StoredTable::hasReaders)) {
            LOG.warn(
                    "emptied {} until copied again, because out-of-date rows prevent replaying {}. {}",
                    Lists.abbreviate(tables.stream().map(StoredTable::name).toList()),
                    command.summary(),
                    failure.explanation());
        }
        return hadRows;
    }

    private List<StoredTable> tablesReferencing(List<StoredTable> referenced) {
        Set<TargetName> names = Set.copyOf(target.query(
                REFERENCING_TABLES,
                row -> new TargetName(row.text(1), row.text(2)),
                referenced.stream().map(table -> table.targetName().sql()).toList()));
        return names.isEmpty()
                ? List.of()
                : state.tables().all().stream()
                        .filter(table -> names.contains(table.targetName()) && !table.isJoining())
                        .toList();
    }
}
