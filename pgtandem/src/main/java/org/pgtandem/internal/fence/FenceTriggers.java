package org.pgtandem.internal.fence;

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
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.CronObjects;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.source.BriefLocks;
import org.pgtandem.internal.util.Lists;

/**
 * Installs and removes the triggers that reject the application's writes and DDL, even a superuser's. They are
 * installed while the application is still writing, and do nothing until their claim is raised. They allow writes by
 * login triggers, and by sessions whose application_name begins with "pgtandem ".
 */
public final class FenceTriggers {

    private static final int TABLES_PER_TRANSACTION = 20;
    private static final String QUERY_CANCELED = "57014";
    private static final String ALREADY_EXISTS = "42710";

    private static final String UNOWNED =
            "SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p') AND NOT pg_has_role(relowner, 'USAGE')";

    private static final String EXISTING = """
            SELECT tgrelid, tgname, tgenabled = 'A', pgtandem.fence_claim_of(tgname), nspname, relname, relkind = 'p', tgparentid <> 0
            FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid JOIN pg_namespace n ON n.oid = relnamespace
            WHERE starts_with(tgname, 'pgtandem_fence') AND pgtandem.fence_claim_of(tgname) IS NOT NULL
            """;

    private static final Map<String, String> EVENTS =
            Map.of("start", "ddl_command_start", "drop", "sql_drop", "end", "ddl_command_end");

    /**
     * @param wasNeeded whether any table lacked a trigger
     * @param remaining the tables that still lack one
     */
    public record InstallResult(boolean wasNeeded, List<TableName> remaining) {}

    private record ExistingTrigger(
            long oid,
            String name,
            boolean enabled,
            String claim,
            TableName table,
            boolean partitioned,
            boolean fromParent) {}

    /** @param withPartitions whether the script locks all of the table's partitions too */
    private record Job(String claim, TableName table, boolean withPartitions, Supplier<String> script) {}

    private final PgConnection connection;

    public FenceTriggers(PgConnection connection) {
        this.connection = connection;
    }

    /** Returns the OIDs of the user's tables that our role does not own, and so cannot fence. */
    public List<Long> unownedTables() {
        return connection.queryLongs(UNOWNED + " AND " + Relation.IS_USER_RELATION);
    }

    /** Creates the event triggers that reject DDL, if our role has the privilege. */
    public void installForDdl() {
        connection.inTransaction(() -> {
            OwnSchema.lock(connection);
            EVENTS.forEach((suffix, event) -> connection.tryInSavepoint(
                    "CREATE EVENT TRIGGER pgtandem_fence_%1$s ON %2$s EXECUTE FUNCTION pgtandem.fence_ddl(); ALTER EVENT TRIGGER pgtandem_fence_%1$s ENABLE ALWAYS"
                            .formatted(suffix, event),
                    ALREADY_EXISTS,
                    DatabaseException.INSUFFICIENT_PRIVILEGE));
        });
    }

    /**
     * Tries once to give each table the triggers that it lacks. A table that another transaction keeps locked is
     * skipped.
     *
     * @param selection ignored if the claim is for the whole database
     */
    public InstallResult install(FenceClaim claim, Collection<SelectedTable> selection) {
        List<Job> jobs = missing(claim, selection);
        if (jobs.isEmpty()) {
            return new InstallResult(false, List.of());
        }
        run(jobs, true);
        return new InstallResult(
                true,
                missing(claim, selection).stream().map(Job::table).distinct().toList());
    }

    /** Drops the triggers that no claim needs. Returns whether all of them were dropped. */
    boolean removeUnclaimed() {
        run(unclaimed(), false);
        return unclaimed().isEmpty();
    }

    /**
     * Returns the triggers that fence a whole table under a claim. With a reverse subscription, they discard the rows
     * that login triggers write here. Those would conflict with the rows that the same login trigger writes on the new
     * primary.
     */
    List<FenceTrigger> ofTable(FenceClaim claim) {
        return FenceTrigger.ofTable(
                claim.triggerId(),
                claim.side() == Side.SOURCE && claim.reverseId().isPresent() && Fence.hasLoginTriggers(connection));
    }

    private List<Job> missing(FenceClaim claim, Collection<SelectedTable> selection) {
        Map<Long, Map<String, Boolean>> enabled = existingTriggers().stream()
                .collect(groupingBy(ExistingTrigger::oid, toMap(ExistingTrigger::name, ExistingTrigger::enabled)));
        List<Job> jobs = new ArrayList<>();
        wanted(claim, selection, enabled).forEach((table, triggers) -> {
            Map<String, Boolean> own = enabled.getOrDefault(table.oid(), Map.of());
            List<FenceTrigger> due = triggers.stream()
                    .filter(trigger -> !own.getOrDefault(trigger.name(), false))
                    .toList();
            // A partitioned table gets one trigger at a time, because creating each takes time in proportion to the
            // number of partitions.
            for (List<FenceTrigger> some : Lists.split(due, table.isLeafTable() ? Math.max(1, due.size()) : 1)) {
                jobs.add(new Job(
                        claim.triggerId(),
                        table.name(),
                        !table.isLeafTable() && some.get(0).forRows(),
                        () -> some.stream()
                                .map(trigger -> own.containsKey(trigger.name())
                                        ? trigger.enableSql(table.name().sql())
                                        : trigger.createSql(table.name().sql()))
                                .collect(joining())));
            }
        });
        return jobs;
    }

    private Map<Relation, List<FenceTrigger>> wanted(
            FenceClaim claim, Collection<SelectedTable> selection, Map<Long, Map<String, Boolean>> present) {
        Set<Long> unowned = Set.copyOf(connection.queryLongs(UNOWNED));
        List<FenceTrigger> ofTable = ofTable(claim);
        Map<Relation, List<FenceTrigger>> wanted = new LinkedHashMap<>();
        if (claim.isForDatabase()) {
            for (Relation table : new Relations(connection).all()) {
                if (table.isTable()) {
                    wanted.put(
                            table,
                            ofTable.stream()
                                    .filter(trigger -> table.isLeafTable() || !trigger.forRows())
                                    .toList());
                }
            }
            extensionTables().forEach(table -> wanted.put(table, ofTable));
        } else {
            wanted.putAll(new TriggerPlacement(connection, selection)
                    .assignTriggers(
                            claim.triggerId(),
                            ofTable,
                            unowned,
                            (table, trigger) ->
                                    present.getOrDefault(table.oid(), Map.of()).containsKey(trigger.name())));
        }
        wanted.keySet().removeIf(table -> unowned.contains(table.oid()));
        return wanted;
    }

    /**
     * Returns the extensions' tables to fence. pg_cron's log is exempt, because its scheduler would fail and restart
     * forever if it could not write there.
     */
    private List<Relation> extensionTables() {
        return Relations.ofExtensions(connection).all().stream()
                .filter(table -> table.isLeafTable() && !table.name().equals(CronObjects.LOG))
                .toList();
    }

    private List<Job> unclaimed() {
        Set<String> claims = claims();
        return existingTriggers().stream()
                .filter(trigger -> !trigger.fromParent() && !claims.contains(trigger.claim()))
                .map(trigger -> new Job(
                        trigger.claim(),
                        trigger.table(),
                        trigger.partitioned(),
                        () -> "DROP TRIGGER IF EXISTS " + Sql.identifier(trigger.name()) + " ON "
                                + trigger.table().sql() + ";"))
                .toList();
    }

    private List<ExistingTrigger> existingTriggers() {
        return connection.query(
                EXISTING,
                row -> new ExistingTrigger(
                        row.number(1),
                        row.text(2),
                        row.flag(3),
                        row.text(4),
                        new TableName(row.text(5), row.text(6)),
                        row.flag(7),
                        row.flag(8)));
    }

    private Set<String> claims() {
        return new Fence(connection)
                .claims().stream().map(FenceClaim::triggerId).collect(toSet());
    }

    private void run(List<Job> jobs, boolean adding) {
        List<Job> alone =
                new ArrayList<>(jobs.stream().filter(Job::withPartitions).toList());
        for (List<Job> some :
                Lists.split(jobs.stream().filter(job -> !job.withPartitions()).toList(), TABLES_PER_TRANSACTION)) {
            if (!tryRun(some, adding, List.of())) {
                alone.addAll(some);
            }
        }
        // Once a table has proved busy, its other triggers are skipped, so that its writers do not have to wait again.
        Set<TableName> busy = new HashSet<>();
        for (Job job : alone) {
            if (!busy.contains(job.table()) && !tryRun(List.of(job), adding, lockStatements(job, adding))) {
                busy.add(job.table());
            }
        }
    }

    /**
     * Returns the statements that lock a job's table, in two steps. The first lock blocks no reader or writer, so we
     * can wait long enough for autovacuum to be cancelled. Writers queue behind the second, so a short statement
     * timeout limits the wait for all partitions together.
     */
    private static List<String> lockStatements(Job job, boolean adding) {
        String lock = "LOCK TABLE " + (job.withPartitions() ? "" : "ONLY ")
                + job.table().sql();
        return List.of(
                "SET LOCAL lock_timeout = '3s';" + lock + " IN SHARE UPDATE EXCLUSIVE MODE",
                "SET LOCAL statement_timeout = '400ms';" + lock + " IN " + (adding ? "SHARE ROW" : "ACCESS")
                        + " EXCLUSIVE MODE",
                "SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '20ms'");
    }

    /**
     * Runs the jobs in one transaction. Returns false if a lock could not be acquired, or the application has dropped
     * or renamed a table.
     */
    private boolean tryRun(List<Job> jobs, boolean adding, List<String> locking) {
        try {
            // The scripts are built first, so that no lock is held meanwhile.
            Map<String, String> byClaim = jobs.stream()
                    .collect(groupingBy(Job::claim, mapping(job -> job.script().get(), joining())));
            return BriefLocks.tryChange(connection, () -> {
                // Another command may have added or released a claim since the jobs were listed.
                Set<String> claims = claims();
                if (byClaim.keySet().removeIf(claim -> claims.contains(claim) != adding) && adding) {
                    throw Failures.transientFailure("another command has taken the cutover over");
                }
                OwnSchema.withoutEventTriggers(connection, () -> {
                    locking.forEach(connection::execute);
                    byClaim.values().forEach(connection::execute);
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
