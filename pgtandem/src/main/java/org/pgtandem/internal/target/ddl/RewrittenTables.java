package org.pgtandem.internal.target.ddl;

import java.util.Comparator;
import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.util.Lists;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Handles the tables that a command rewrote with values which the target might compute differently. They are all copied
 * again. Until then, a table that has readers keeps its rows, as the target rewrites them. Such a table is emptied only
 * if the statement fails on those rows, or would repeat the side effects that it had on the source.
 */
final class RewrittenTables {
    private static final Logger LOG = LoggerFactory.getLogger(RewrittenTables.class);

    /**
     * Finds volatile user-defined functions by name. A function written in C is assumed to have no side effects, like
     * the UUID generators, unless it belongs to dblink.
     */
    private static final String VOLATILE_FUNCTION = """
            SELECT true FROM pg_proc WHERE proname = ANY (?::name[]) AND oid >= 16384 AND provolatile = 'v'
                AND (prolang NOT IN (12, 13) OR starts_with(proname, 'dblink'))
            """;

    /**
     * SQL for the number of rows that this transaction has written to other tables. It reveals the side effects of a
     * function that the statement reaches indirectly, through a cast, a domain or another function.
     */
    private static final String ROWS_WRITTEN = """
            (SELECT coalesce(sum(pg_stat_get_xact_tuples_inserted(c.oid) + pg_stat_get_xact_tuples_updated(c.oid) + pg_stat_get_xact_tuples_deleted(c.oid)), 0)
             FROM pg_class c WHERE relkind = 'r' AND c.oid >= 16384 AND relpersistence <> 't' AND relnamespace <> 'pgtandem'::regnamespace
                AND c.oid <> ALL (@REWRITTEN@::oid[]))""";

    private final PgConnection target;
    private final DdlCommand command;
    private final DdlScope scope;
    private final CopyRequests copyRequests;
    private List<StoredTable> keepingOldRows = List.of();

    RewrittenTables(PgConnection target, DdlCommand command, DdlScope scope, CopyRequests copyRequests) {
        this.target = target;
        this.command = command;
        this.scope = scope;
        this.copyRequests = copyRequests;
    }

    /** Requeues the tables, and empties those that need not or must not keep their rows. Call before the statement. */
    void prepare(List<StoredTable> rewritten) {
        if (rewritten.isEmpty()) {
            return;
        }
        // Readers lock a parent before its partitions. Locking in the opposite order could deadlock with them.
        command.relations().values().stream()
                .filter(parent -> parent.kind() == 'p' && scope.isReplicated(parent.oid()))
                .sorted(Comparator.comparingInt(parent -> parent.lineage().size()))
                .forEach(parent ->
                        target.execute("LOCK TABLE ONLY " + parent.name().sql()));
        copyRequests.restart(rewritten);
        // Emptying a table that nobody reads makes its rewrite instant.
        copyRequests.empty(
                rewritten.stream().filter(table -> !table.hasReaders()).toList());
        keepingOldRows = rewritten.stream().filter(StoredTable::hasReaders).toList();
    }

    /** Runs the statement. If any table has kept its rows, fails when the statement has written to other tables. */
    void guardSideEffects(Runnable statement) {
        if (keepingOldRows.isEmpty()) {
            statement.run();
            return;
        }
        String written = ROWS_WRITTEN.replace(
                "@REWRITTEN@",
                Sql.array(target.queryStrings(
                        "SELECT coalesce(to_regclass(name)::oid, 0)::text FROM unnest(?::text[]) name",
                        keepingOldRows.stream()
                                .map(table -> table.targetName().sql())
                                .toList())));
        long before = target.queryLong("SELECT " + written + "::int8");
        statement.run();
        target.execute("DO "
                + Sql.dollarQuote("BEGIN IF " + written + " <> " + before
                        + " THEN RAISE 'an expression writes to another table'; END IF; END"));
    }

    /** Empties the tables that have kept their rows so far. Returns whether there were any. */
    boolean empty(String reason) {
        List<StoredTable> tables = keepingOldRows;
        keepingOldRows = List.of();
        if (!tables.isEmpty()) {
            LOG.warn("{} will be empty until copied again, after {}. {}", namesOf(tables), command.summary(), reason);
        }
        return !tables.isEmpty() && copyRequests.empty(tables);
    }

    /** Logs which tables keep their old rows until they are copied again. Call after the statement. */
    void report() {
        if (!keepingOldRows.isEmpty()) {
            LOG.info(
                    "{} will be copied again, because the stream lacks the values of {}; readers see the old rows meanwhile",
                    namesOf(keepingOldRows),
                    command.summary());
        }
    }

    /**
     * Whether the command's own statement should be tried. Only its expressions can give readers fitting values until the
     * copy ends. A volatile function of a user's must not act a second time.
     */
    boolean needStatement() {
        return !keepingOldRows.isEmpty()
                && command.is("ALTER TABLE")
                && command.text()
                        .filter(text -> !target.queryBoolean(VOLATILE_FUNCTION, text.names()))
                        .isPresent();
    }

    private static String namesOf(List<StoredTable> tables) {
        return (tables.size() == 1 ? "table " : "tables ")
                + Lists.abbreviate(tables.stream().map(StoredTable::name).toList());
    }
}
