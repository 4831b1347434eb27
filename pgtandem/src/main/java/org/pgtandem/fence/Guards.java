package org.pgtandem.fence;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.mapping;
import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import org.pgtandem.catalog.Lists;
import org.pgtandem.catalog.Relation;
import org.pgtandem.catalog.Relations;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Side;
import org.pgtandem.connect.Sql;
import org.pgtandem.extension.CronJobs;
import org.pgtandem.source.BriefLocks;
import org.pgtandem.state.OwnSchema;

/**
 * The triggers that refuse the application's writes and DDL, a superuser's too. They are put in place while the
 * application is still writing, and do nothing until their claim is raised. Sessions named "pgtandem ..." pass, and so
 * do login triggers.
 */
public final class Guards {
    private static final int TABLES_AT_ONCE = 20;
    private static final String QUERY_CANCELED = "57014";
    private static final String ALREADY_EXISTS = "42710";

    private static final String UNOWNED =
            "SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p') AND NOT pg_has_role(relowner, 'USAGE')";

    private static final String PRESENT = """
            SELECT tgrelid, tgname, tgenabled = 'A', pgtandem.fence_claim_of(tgname), nspname, relname, relkind = 'p', tgparentid <> 0
            FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid JOIN pg_namespace n ON n.oid = relnamespace
            WHERE starts_with(tgname, 'pgtandem_fence') AND pgtandem.fence_claim_of(tgname) IS NOT NULL
            """;

    private static final Map<String, String> EVENTS =
            Map.of("start", "ddl_command_start", "drop", "sql_drop", "end", "ddl_command_end");

    /**
     * @param wasNeeded whether a table lacked a trigger
     * @param remaining the tables that still do
     */
    public record Attempt(boolean wasNeeded, List<TableName> remaining) {}

    private record Present(
            long oid,
            String name,
            boolean enabled,
            String claim,
            TableName table,
            boolean partitioned,
            boolean fromParent) {}

    /** @param withPartitions whether it locks all of a table's partitions */
    private record Job(String claim, TableName table, boolean withPartitions, Supplier<String> script) {}

    private final Database database;

    public Guards(Database database) {
        this.database = database;
    }

    /** The tables that we may not give a trigger. */
    public List<Long> outOfReach() {
        return database.numbers(UNOWNED + " AND " + Relation.IS_USERS);
    }

    /** Creates the event triggers that refuse DDL, if our role may. */
    public void installForDdl() {
        database.inTransaction(() -> {
            OwnSchema.lock(database);
            EVENTS.forEach((suffix, event) -> database.tryInSavepoint(
                    "CREATE EVENT TRIGGER pgtandem_fence_%1$s ON %2$s EXECUTE FUNCTION pgtandem.fence_ddl(); ALTER EVENT TRIGGER pgtandem_fence_%1$s ENABLE ALWAYS"
                            .formatted(suffix, event),
                    ALREADY_EXISTS,
                    DatabaseException.INSUFFICIENT_PRIVILEGE));
        });
    }

    /**
     * Tries once to give each table the triggers that it lacks. A table that some transaction keeps locked is left.
     *
     * @param selection ignored if the claim is for the whole database
     */
    public Attempt install(Holder holder, Collection<SelectedTable> selection) {
        List<Job> jobs = missing(holder, selection);
        if (jobs.isEmpty()) {
            return new Attempt(false, List.of());
        }
        run(jobs, true);
        return new Attempt(
                true,
                missing(holder, selection).stream().map(Job::table).distinct().toList());
    }

    /** Drops the triggers that no claim needs. Returns whether all have gone. */
    boolean removeUnclaimed() {
        run(unclaimed(), false);
        return unclaimed().isEmpty();
    }

    /**
     * The triggers of a whole table under a claim. With a way back, what a login trigger wrote here would collide with
     * the rows that the same trigger writes on the new primary.
     */
    List<Guard> ofTable(Holder holder) {
        return Guard.ofTable(
                holder.claim(),
                holder.side() == Side.SOURCE && holder.wayBack().isPresent() && Fence.hasLoginTriggers(database));
    }

    private List<Job> missing(Holder holder, Collection<SelectedTable> selection) {
        Map<Long, Map<String, Boolean>> enabled =
                present().stream().collect(groupingBy(Present::oid, toMap(Present::name, Present::enabled)));
        List<Job> jobs = new ArrayList<>();
        wanted(holder, selection, enabled).forEach((table, guards) -> {
            Map<String, Boolean> own = enabled.getOrDefault(table.oid(), Map.of());
            List<Guard> due = guards.stream()
                    .filter(guard -> !own.getOrDefault(guard.name(), false))
                    .toList();
            // A partitioned table gets one trigger at a time, since each takes as long as it has partitions.
            for (List<Guard> some : Lists.split(due, table.isLeafTable() ? Math.max(1, due.size()) : 1)) {
                jobs.add(new Job(
                        holder.claim(),
                        table.name(),
                        !table.isLeafTable() && some.get(0).forRows(),
                        () -> some.stream()
                                .map(guard -> own.containsKey(guard.name())
                                        ? guard.enabling(table.name().sql())
                                        : guard.creation(table.name().sql()))
                                .collect(joining())));
            }
        });
        return jobs;
    }

    private Map<Relation, List<Guard>> wanted(
            Holder holder, Collection<SelectedTable> selection, Map<Long, Map<String, Boolean>> present) {
        Set<Long> unowned = Set.copyOf(database.numbers(UNOWNED));
        List<Guard> ofTable = ofTable(holder);
        Map<Relation, List<Guard>> wanted = new LinkedHashMap<>();
        if (holder.isForDatabase()) {
            for (Relation table : new Relations(database).all()) {
                if (table.isTable()) {
                    wanted.put(
                            table,
                            ofTable.stream()
                                    .filter(guard -> table.isLeafTable() || !guard.forRows())
                                    .toList());
                }
            }
            extensionsTables().forEach(table -> wanted.put(table, ofTable));
        } else {
            wanted.putAll(new Placement(database, selection)
                    .place(
                            holder.claim(),
                            ofTable,
                            unowned,
                            (table, guard) ->
                                    present.getOrDefault(table.oid(), Map.of()).containsKey(guard.name())));
        }
        wanted.keySet().removeIf(table -> unowned.contains(table.oid()));
        return wanted;
    }

    /** pg_cron's scheduler would fail and restart for ever if it could not write its log. */
    private List<Relation> extensionsTables() {
        return Relations.ofExtensions(database).all().stream()
                .filter(table -> table.isLeafTable() && !table.name().equals(CronJobs.LOG))
                .toList();
    }

    private List<Job> unclaimed() {
        Set<String> claims = claims();
        return present().stream()
                .filter(guard -> !guard.fromParent() && !claims.contains(guard.claim()))
                .map(guard -> new Job(
                        guard.claim(),
                        guard.table(),
                        guard.partitioned(),
                        () -> "DROP TRIGGER IF EXISTS " + Sql.identifier(guard.name()) + " ON "
                                + guard.table().sql() + ";"))
                .toList();
    }

    private List<Present> present() {
        return database.query(
                PRESENT,
                row -> new Present(
                        row.number(1),
                        row.text(2),
                        row.flag(3),
                        row.text(4),
                        new TableName(row.text(5), row.text(6)),
                        row.flag(7),
                        row.flag(8)));
    }

    private Set<String> claims() {
        return new Fence(database).holders().stream().map(Holder::claim).collect(toSet());
    }

    private void run(List<Job> jobs, boolean adding) {
        List<Job> alone =
                new ArrayList<>(jobs.stream().filter(Job::withPartitions).toList());
        for (List<Job> some :
                Lists.split(jobs.stream().filter(job -> !job.withPartitions()).toList(), TABLES_AT_ONCE)) {
            if (!attempt(some, adding, List.of())) {
                alone.addAll(some);
            }
        }
        // Once a table has proved busy, its writers are not made to wait again for its other triggers.
        Set<TableName> busy = new HashSet<>();
        for (Job job : alone) {
            if (!busy.contains(job.table()) && !attempt(List.of(job), adding, locking(job, adding))) {
                busy.add(job.table());
            }
        }
    }

    /**
     * The first lock stops no reader or writer, so it can be awaited long enough to make autovacuum yield. Writers queue
     * behind the second, so the wait for it is cut short, for all partitions together.
     */
    private static List<String> locking(Job job, boolean adding) {
        String lock = "LOCK TABLE " + (job.withPartitions() ? "" : "ONLY ")
                + job.table().sql();
        return List.of(
                "SET LOCAL lock_timeout = '3s';" + lock + " IN SHARE UPDATE EXCLUSIVE MODE",
                "SET LOCAL statement_timeout = '400ms';" + lock + " IN " + (adding ? "SHARE ROW" : "ACCESS")
                        + " EXCLUSIVE MODE",
                "SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '20ms'");
    }

    /** Returns false if a lock was not to be had, or the application has dropped or renamed a table. */
    private boolean attempt(List<Job> jobs, boolean adding, List<String> locking) {
        try {
            // The scripts come first, so that no lock is held while they are made.
            Map<String, String> byClaim = jobs.stream()
                    .collect(groupingBy(Job::claim, mapping(job -> job.script().get(), joining())));
            return BriefLocks.tryChange(database, () -> {
                // Another command may have made or given up a claim since the jobs were listed.
                Set<String> claims = claims();
                if (byClaim.keySet().removeIf(claim -> claims.contains(claim) != adding) && adding) {
                    throw Failures.passing("another command has taken the cutover over");
                }
                OwnSchema.withoutEventTriggers(database, () -> {
                    locking.forEach(database::execute);
                    byClaim.values().forEach(database::execute);
                });
            });
        } catch (DatabaseException failure) {
            if (failure.hasState(
                    DatabaseException.UNDEFINED_TABLE,
                    DatabaseException.UNDEFINED_SCHEMA,
                    ALREADY_EXISTS,
                    QUERY_CANCELED)) {
                return false;
            }
            throw failure;
        }
    }
}
