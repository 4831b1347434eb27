package org.pgtandem.internal.subscription.verify;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.subscription.SubscriptionRunner;
import org.pgtandem.internal.subscription.sync.RowRepair;
import org.pgtandem.internal.target.largeobject.LargeObjectMirror;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Repairs the differences that a verify found, and compares again.
 *
 * <p>This class writes no table rows itself. It asks {@code run} to requeue the table, and the repair then keeps the
 * rows that are right. So a repair cannot race the applier, gets past a change that blocks the applier, and is finished
 * even if this process is killed.
 */
final class Repair {
    private static final Logger LOG = LoggerFactory.getLogger(Repair.class);
    private static final Duration START_OF_A_RUN = Duration.ofSeconds(15);

    private final VerifyContext job;
    private final Scope scope;
    private final VerifyFindings findings;
    private final ComparisonRounds rounds;

    /** The tables whose repair has been requested. Each is repaired at most once, so that the command terminates. */
    private final Set<Long> treated = new HashSet<>();

    Repair(VerifyContext job, Scope scope, VerifyFindings findings, ComparisonRounds rounds) {
        this.job = job;
        this.scope = scope;
        this.findings = findings;
        this.rounds = rounds;
    }

    /**
     * Repairs what differs. If no {@code run} is up, this process replicates until the repair is done.
     *
     * @param standstill why changes were not being applied during the comparison so far, if they were not
     */
    void run(Optional<NotApplyingReason> standstill) {
        if (findings.report().isEqual()
                && standstill.flatMap(NotApplyingReason::conflictingTable).isEmpty()) {
            return;
        }
        if (standstill
                .filter(why -> why.cause() == NotApplyingReason.Cause.NO_RUN)
                .isEmpty()) {
            repairAll(standstill);
            return;
        }
        LOG.info("no run is up, so this command replicates until the repair is done");
        try (SubscriptionRunner runner = new SubscriptionRunner(
                job.context(), RunOptions.builder().jobs(job.options().jobs()).build())) {
            runner.start();
            if (new RunWatch(job).comesWithin(START_OF_A_RUN)) {
                repairAll(compareAgain(List.of()));
            }
        }
    }

    private void repairAll(Optional<NotApplyingReason> first) {
        Optional<NotApplyingReason> standstill = first;
        for (List<Long> due = due(standstill); !due.isEmpty(); due = due(standstill)) {
            standstill = compareAgain(repairTables(due));
        }
        findings.of(Comparison.Subject.SEQUENCES).filter(Repair::isWrong).ifPresent(this::repairSequences);
        findings.of(Comparison.Subject.LARGE_OBJECTS).filter(Repair::isWrong).ifPresent(this::repairLargeObjects);
    }

    /**
     * Returns the tables still to repair: those with wrong rows, and the one whose conflict blocks {@code run}, which
     * may have no wrong rows yet.
     */
    private List<Long> due(Optional<NotApplyingReason> standstill) {
        Optional<String> blocking = standstill.flatMap(NotApplyingReason::conflictingTable);
        return findings.tables().entrySet().stream()
                .filter(entry -> !treated.contains(entry.getKey()))
                .filter(entry -> isWrong(entry.getValue())
                        || blocking.equals(Optional.of(entry.getValue().name())))
                .map(Map.Entry::getKey)
                .toList();
    }

    /**
     * Requests the repair of these tables, waits for it, and returns their verdicts. Once past one conflict,
     * {@code run} may block on another table. It then finishes no repair until that table's is requested too, hence the
     * loop.
     */
    private List<Verdict> repairTables(List<Long> first) {
        List<Long> all = new ArrayList<>();
        for (List<Long> due = first; !due.isEmpty(); ) {
            all.addAll(due);
            treated.addAll(due);
            Map<Boolean, List<Long>> mostlyWrong = due.stream()
                    .collect(Collectors.partitioningBy(
                            oid -> isMostlyWrong(verdictOf(oid).result())));
            request(RequestStore.Kind.REPAIR, mostlyWrong.getOrDefault(false, List.of()), "repairing the rows of {}");
            request(
                    RequestStore.Kind.RESYNC,
                    mostlyWrong.getOrDefault(true, List.of()),
                    "resyncing {}, since most rows are wrong");
            due = due(awaitRequests(all));
        }
        return all.stream().map(this::verdictOf).toList();
    }

    private void request(RequestStore.Kind kind, List<Long> oids, String words) {
        Map<Long, TableName> tables = new LinkedHashMap<>();
        job.state().tables().some(oids).forEach(table -> tables.put(table.oid(), table.name()));
        if (!tables.isEmpty()) {
            job.requireNoCutover();
            LOG.info(words, Lists.some(tables.values()));
            job.state().requests().add(kind, tables);
        }
    }

    private void repairSequences(Verdict verdict) {
        job.requireNoCutover();
        job.state().requests().add(RequestStore.Kind.SEQUENCES, Map.of());
        awaitRequests(List.of());
        compareAgain(List.of(verdict));
    }

    private void repairLargeObjects(Verdict verdict) {
        job.requireNoCutover();
        try (Scope copying = scope.child()) {
            new LargeObjectMirror(
                            copying.open(job.context().source(), job.readerName()),
                            copying.open(job.context().target(), "pgtandem repair"),
                            job.settings())
                    .synchronize(job::requireNoCutover);
        } catch (DatabaseException | PgtandemException failure) {
            LOG.error("{}", Failures.describe("repair the large objects", failure));
        }
        compareAgain(List.of(verdict));
    }

    /**
     * Waits until {@code run} has taken all requests so far and these tables are ready. Returns early with the reason
     * if it cannot get there.
     */
    private Optional<NotApplyingReason> awaitRequests(List<Long> tables) {
        RequestStore requests = job.state().requests();
        // An error is stored with the number of the newest request that was pending when the failed work began. This
        // request stays pending while we wait, so it tells new errors from old ones.
        long probe = requests.add(RequestStore.Kind.WAIT, Map.of());
        RunWatch watch = new RunWatch(job);
        try {
            while (requests.pending().stream()
                            .anyMatch(request ->
                                    request.number() < probe && request.kind().isWork())
                    || !Collections.disjoint(job.state().tables().notReadyOids(), tables)) {
                Optional<NotApplyingReason> standstill = watch.standstill(probe, tables);
                if (standstill.isPresent()) {
                    LOG.info("the repair waits, since {}", standstill.get());
                    return standstill;
                }
                Waits.sleep(4 * RunWatch.POLL_MILLIS);
            }
            return Optional.empty();
        } finally {
            requests.remove(probe);
        }
    }

    private Optional<NotApplyingReason> compareAgain(List<Verdict> repaired) {
        repaired.forEach(Verdict::noteRepair);
        repaired.forEach(Verdict::reopen);
        findings.all()
                .filter(verdict -> verdict.is(Comparison.Outcome.BEHIND) || verdict.is(Comparison.Outcome.NOT_COMPARED))
                .forEach(Verdict::reopen);
        return rounds.finish();
    }

    private Verdict verdictOf(long oid) {
        return requireNonNull(findings.tables().get(oid));
    }

    private static boolean isWrong(Verdict verdict) {
        return verdict.is(Comparison.Outcome.DIFFERENT) && verdict.result().differing() > 0;
    }

    private static boolean isMostlyWrong(Comparison table) {
        return table.differing() > Math.min(RowRepair.MOST_ROWS, (table.compared() + table.extra()) / 2);
    }
}
