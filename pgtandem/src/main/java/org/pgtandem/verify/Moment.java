package org.pgtandem.verify;

import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.catalog.PlannerCalls;
import org.pgtandem.catalog.Snapshot;
import org.pgtandem.catalog.Table;
import org.pgtandem.connect.Both;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Lazy;
import org.pgtandem.connect.Scope;
import org.pgtandem.connect.Side;
import org.pgtandem.connect.Sql;
import org.pgtandem.connect.Waits;
import org.pgtandem.inventory.ExtensionConfiguration;
import org.pgtandem.model.Comparison;
import org.pgtandem.state.FaultPoint;
import org.pgtandem.state.PositionStore;
import org.pgtandem.state.RequestStore;
import org.pgtandem.state.StepStore;
import org.pgtandem.state.TableStore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A snapshot of each side, which any number of connections can read under.
 *
 * <p>A run that is applying exports both at one point of the stream. Otherwise the two sides are taken as they are, and
 * a {@link Backlog} says which tables that is unfair to. Either way the snapshots last as long as the scope that they
 * were taken in, unless their two connections have to give way; reading then fails, and is repeated at a later moment.
 */
final class Moment {
    private static final Logger LOG = LoggerFactory.getLogger(Moment.class);
    private static final long POLLS_BETWEEN_WORDS = 600;

    /** Under an older snapshot a rewritten table reads as empty, and names mean what they mean now. */
    private static final String UNALTERED = """
            SELECT to_regclass(?) = ?::oid
               AND NOT EXISTS (SELECT FROM pg_class WHERE oid = ANY (?::oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(?::oid)))
                               AND relfilenode <> coalesce(pg_relation_filenode(oid), 0))
               AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = ?::oid AND attnum > 0 AND NOT attisdropped
                               AND (pg_identify_object_as_address('pg_class'::regclass, attrelid, attnum)).object_names[3] IS DISTINCT FROM attname)
            """;

    private final Both<Database> holders;
    private final Both<String> names;
    private final Optional<Standstill> standstill;
    private final Lsn position;
    private final Backlog backlog;
    private final Lazy<Map<Long, String>> extensionConditions;
    private final Lazy<Boolean> hasSteps;
    private final Lazy<Boolean> allReady;

    private Moment(Job job, Scope scope, Both<Database> holders, Both<String> names, Optional<Standstill> standstill) {
        this.holders = holders;
        this.names = names;
        this.standstill = standstill;
        this.extensionConditions = new Lazy<>(() -> ExtensionConfiguration.conditions(holders.source()));
        this.hasSteps = new Lazy<>(() -> new StepStore(holders.target(), job.id()).count() > 0);
        this.allReady = new Lazy<>(
                () -> new TableStore(holders.target(), job.id()).readyVersion().isPresent());
        this.position = new PositionStore(holders.target(), job.id()).read().lsn();
        boolean mayLag = standstill
                        .filter(why -> why.cause() != Standstill.Cause.CUT_OVER)
                        .isPresent()
                && !job.settings().onlySequences();
        this.backlog = mayLag ? Backlog.after(position, job, scope) : Backlog.NONE;
    }

    static Moment take(Job job, Scope scope) {
        Both<Database> holders = job.connect(scope);
        RunWatch watch = new RunWatch(job);
        Optional<Standstill> standstill = watch.absence();
        if (standstill.isEmpty() && !job.settings().onlySequences()) {
            standstill = importFromRun(job, watch, holders);
        }
        if (standstill.isPresent() || job.settings().onlySequences()) {
            // The target's first, so that it has nothing which the source's does not see.
            String ofTarget = Snapshot.export(holders.target());
            return new Moment(job, scope, holders, new Both<>(Snapshot.export(holders.source()), ofTarget), standstill);
        }
        return new Moment(
                job,
                scope,
                holders,
                Both.ask(holders, holder -> holder.text("SELECT pg_export_snapshot()")),
                standstill);
    }

    /** For the calling thread to read the catalogs and our own tables with. A failure here ends the moment. */
    Both<Database> catalogs() {
        return holders;
    }

    /** Empty if the run was applying. */
    Optional<Standstill> standstill() {
        return standstill;
    }

    /** How far the target had applied. */
    Lsn position() {
        return position;
    }

    Backlog backlog() {
        return backlog;
    }

    /** Picks a source table's rows, except those that an extension's script has put there. For the calling thread. */
    String usersRows(long table) {
        return extensionConditions.get().getOrDefault(table, "true");
    }

    /** Whether no step of the schema is left to do. If one is, the verdict leaves the round. For the calling thread. */
    boolean isBuilt(Verdict verdict) {
        if (!hasSteps.get()) {
            return true;
        }
        String unfinished = "Parts of the schema are still to be made. `pgtandem wait` waits for that.";
        if (allReady.get()) {
            verdict.setBack(unfinished);
        } else {
            verdict.reach(Comparison.Outcome.NOT_COMPARED, unfinished);
        }
        return false;
    }

    /** Begins a transaction that sees this moment. */
    void enter(Database database) {
        database.execute(Snapshot.BEGIN + importing(names.on(database.side())));
    }

    /** The same, for reading a table, which is locked and must not have been altered since. */
    void enter(Database database, Table table) {
        // LOCK refuses a materialized view, and a query, which locks it too, may not precede the snapshot.
        // An unused WITH query takes the lock without planning, for which the view's indexes may need a search path.
        String snapshot = importing(names.on(database.side()));
        database.execute(Snapshot.BEGIN
                + (ComputedRelations.isView(table)
                        ? snapshot + "; WITH unplanned AS (SELECT FROM " + table.rows() + ") SELECT"
                        : "LOCK TABLE " + table.rows() + " IN ACCESS SHARE MODE;" + snapshot));
        if (!database.holds(UNALTERED, table.name().sql(), table.oid(), table.oid(), table.oid(), table.oid())) {
            throw new DatabaseException(
                    database.side(),
                    new SQLException("the table was truncated, refreshed or altered meanwhile", "40001"));
        }
        PlannerCalls.expandFunctions(database, table);
    }

    private static Optional<Standstill> importFromRun(Job job, RunWatch watch, Both<Database> holders) {
        RequestStore requests = job.requests();
        long request = requests.add(RequestStore.Kind.SNAPSHOTS, Map.of());
        job.context().reached(FaultPoint.VERIFY_ASKED);
        try {
            for (long poll = 1; ; poll++) {
                List<String> answer = requests.answerTo(request)
                        .orElseThrow(() -> new DatabaseException(
                                Side.TARGET,
                                new SQLException("the run could not export snapshots; see its log", "40001")));
                if (!answer.isEmpty()) {
                    holders.source().execute(Snapshot.BEGIN + importing(answer.get(0)));
                    holders.target().execute(Snapshot.BEGIN + importing(answer.get(1)));
                    return Optional.empty();
                }
                Optional<Standstill> standstill = watch.standstill(request, List.of());
                if (standstill.isPresent()) {
                    return standstill;
                }
                if (poll % POLLS_BETWEEN_WORDS == 0) {
                    LOG.info("waiting for the run to catch up; see `pgtandem status`");
                }
                Waits.sleep(RunWatch.POLL_MILLIS);
            }
        } finally {
            requests.remove(request);
        }
    }

    private static String importing(String name) {
        return "SET TRANSACTION SNAPSHOT " + Sql.literal(name);
    }
}
