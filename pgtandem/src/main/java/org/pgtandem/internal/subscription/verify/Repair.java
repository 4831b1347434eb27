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
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.SchemaStep;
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
    private static final Duration RUN_START_TIMEOUT = Duration.ofSeconds(15);

    private final VerifyContext verify;
    private final Scope scope;
    private final VerifyFindings findings;
    private final ComparisonRounds rounds;

    /** The tables whose repair has been requested. Each is repaired at most once, so that the command terminates. */
    private final Set<Long> requested = new HashSet<>();

    Repair(VerifyContext verify, Scope scope, VerifyFindings findings, ComparisonRounds rounds) {
        this.verify = verify;
        this.scope = scope;
        this.findings = findings;
        this.rounds = rounds;
    }

    /**
     * Repairs what differs. If no {@code run} is up, this process replicates until the repair is done.
     *
     * @param notApplying why changes were not being applied during the comparison so far, if they were not
     */
    void run(Optional<NotApplyingReason> notApplying) {
        if (findings.report().isEqual()
                && notApplying.flatMap(NotApplyingReason::conflictingTable).isEmpty()) {
            return;
        }
        if (notApplying
                .filter(why -> why.cause() == NotApplyingReason.Cause.NO_RUN)
                .isEmpty()) {
            repairAll(notApplying);
            return;
        }
        LOG.info("no run is up, so this command replicates until the repair is done");
        try (SubscriptionRunner runner = new SubscriptionRunner(
                verify.context(),
                RunOptions.builder().jobs(verify.options().jobs()).build())) {
            runner.start();
            if (new RunWatch(verify).awaitRun(RUN_START_TIMEOUT)) {
                repairAll(compareAgain(List.of()));
            }
        }
    }

    private void repairAll(Optional<NotApplyingReason> first) {
        Optional<NotApplyingReason> notApplying = first;
        if (first.isEmpty()
                && findings.of(Comparison.Subject.SCHEMA)
                        .filter(Repair::isWrong)
                        .isPresent()) {
            notApplying = repairSchema();
        }
        for (List<Long> due = tablesToRepair(notApplying); !due.isEmpty(); due = tablesToRepair(notApplying)) {
            notApplying = compareAgain(repairTables(due));
        }
        findings.of(Comparison.Subject.SEQUENCES).filter(Repair::isWrong).ifPresent(this::repairSequences);
        findings.of(Comparison.Subject.LARGE_OBJECTS).filter(Repair::isWrong).ifPresent(this::repairLargeObjects);
    }

    /**
     * Returns the tables still to repair: those with wrong rows, and the one whose conflict blocks {@code run}, which
     * may have no wrong rows yet.
     */
    private List<Long> tablesToRepair(Optional<NotApplyingReason> notApplying) {
        Optional<String> blocking = notApplying.flatMap(NotApplyingReason::conflictingTable);
        return findings.tables().entrySet().stream()
                .filter(entry -> !requested.contains(entry.getKey()))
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
            requested.addAll(due);
            Map<Boolean, List<Long>> mostlyWrong = due.stream()
                    .collect(Collectors.partitioningBy(
                            oid -> isMostlyWrong(verdictOf(oid).result())));
            request(RequestStore.Kind.REPAIR, mostlyWrong.getOrDefault(false, List.of()), "repairing the rows of {}");
            request(
                    RequestStore.Kind.RESYNC,
                    mostlyWrong.getOrDefault(true, List.of()),
                    "resyncing {}, since most rows are wrong");
            due = tablesToRepair(awaitRequests(all));
        }
        return all.stream().map(this::verdictOf).toList();
    }

    private void request(RequestStore.Kind kind, List<Long> oids, String logFormat) {
        Map<Long, TableName> tables = new LinkedHashMap<>();
        verify.state().tables().withOids(oids).forEach(table -> tables.put(table.oid(), table.name()));
        if (!tables.isEmpty()) {
            verify.requireNoCutover();
            LOG.info(logFormat, Lists.abbreviate(tables.values()));
            verify.state().requests().add(kind, tables);
        }
    }

    /** Has {@code run} repair the schema. That comes first, since a table can be compared only once its columns match. */
    private Optional<NotApplyingReason> repairSchema() {
        verify.requireNoCutover();
        LOG.info("repairing the schema");
        verify.state().requests().add(RequestStore.Kind.SCHEMA, Map.of());
        awaitRequests(List.of());
        awaitRequests(verify.state().tables().notReadyOids());
        RunWatch watch = new RunWatch(verify);
        Waits.until(() -> !isBuildingIndex() || watch.reasonIfInactive().isPresent(), 4 * RunWatch.POLL_MILLIS);
        return compareAgain(findings.all()
                .filter(verdict -> verdict.hasOutcome(Comparison.Outcome.DIFFERENT))
                .toList());
    }

    /** Whether an index is still to be built in the background, and nothing blocks. */
    private boolean isBuildingIndex() {
        return verify.state().steps().has(SchemaStep.NEW_INDEX)
                && verify.state().problems().all().stream()
                        .noneMatch(entry -> entry.blocking() && !entry.subject().equals(ProblemStore.AUDIT));
    }

    private void repairSequences(Verdict verdict) {
        verify.requireNoCutover();
        verify.state().requests().add(RequestStore.Kind.SEQUENCES, Map.of());
        awaitRequests(List.of());
        compareAgain(List.of(verdict));
    }

    private void repairLargeObjects(Verdict verdict) {
        verify.requireNoCutover();
        try (Scope copyScope = scope.child()) {
            new LargeObjectMirror(
                            copyScope.open(verify.context().source(), verify.readerName()),
                            copyScope.open(verify.context().target(), "pgtandem repair"),
                            verify.settings())
                    .synchronize(verify::requireNoCutover);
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
        RequestStore requests = verify.state().requests();
        // An error is stored with the number of the newest request that was pending when the failed work began. This
        // request stays pending while we wait, so it tells new errors from old ones.
        long probe = requests.add(RequestStore.Kind.WAIT, Map.of());
        RunWatch watch = new RunWatch(verify);
        try {
            while (requests.pending().stream()
                            .anyMatch(request ->
                                    request.number() < probe && request.kind().changesTarget())
                    || !Collections.disjoint(verify.state().tables().notReadyOids(), tables)) {
                Optional<NotApplyingReason> notApplying = watch.reasonIfNotApplying(probe, tables);
                if (notApplying.isPresent()) {
                    LOG.info("the repair waits, since {}", notApplying.get());
                    return notApplying;
                }
                Waits.sleep(4 * RunWatch.POLL_MILLIS);
            }
            return Optional.empty();
        } finally {
            requests.remove(probe);
        }
    }

    private Optional<NotApplyingReason> compareAgain(List<Verdict> repaired) {
        repaired.forEach(Verdict::saveResultBeforeRepair);
        repaired.forEach(Verdict::reopen);
        findings.all()
                .filter(verdict -> verdict.hasOutcome(Comparison.Outcome.BEHIND)
                        || verdict.hasOutcome(Comparison.Outcome.NOT_COMPARED))
                .forEach(Verdict::reopen);
        return rounds.runUntilDecided();
    }

    private Verdict verdictOf(long oid) {
        return requireNonNull(findings.tables().get(oid));
    }

    private static boolean isWrong(Verdict verdict) {
        return verdict.hasOutcome(Comparison.Outcome.DIFFERENT)
                && verdict.result().differing() > 0;
    }

    private static boolean isMostlyWrong(Comparison table) {
        return table.differing() > Math.min(RowRepair.MAX_ROWS, (table.compared() + table.extra()) / 2);
    }
}
