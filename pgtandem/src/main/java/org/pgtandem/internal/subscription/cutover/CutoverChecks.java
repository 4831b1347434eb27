package org.pgtandem.internal.subscription.cutover;

import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.pgtandem.internal.check.CheckFindings;
import org.pgtandem.internal.check.ReverseChecks;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.fence.FenceClaim;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.TableSizes;
import org.pgtandem.internal.subscription.verify.CutoverComparison;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.largeobject.LargeObjectMirror;
import org.pgtandem.internal.target.largeobject.UnrelatedLargeObjects;
import org.pgtandem.internal.target.store.CutoverStore;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.Problem;

/**
 * Lists the obstacles to a cutover, and the steps that it would take. Differences between the databases that the checks
 * find are stored on the target.
 */
final class CutoverChecks {
    private static final Duration CATCH_UP_TIMEOUT = Duration.ofMinutes(2);

    /**
     * The estimated part of the pause that does not depend on the drain: raising the fence, synchronizing sequences and
     * large objects, and opening the target.
     */
    private static final Duration FIXED_PAUSE = Duration.ofMillis(300);

    /** A cautious rate for copying and indexing an unlogged table. */
    private static final long BYTES_PER_MILLISECOND = 20_000;

    private final CheckFindings findings = new CheckFindings();
    private final CutoverSides sides;
    private final PgConnection source;
    private final CutoverOptions options;
    private final CatchUp catchUp;
    private final List<StoredTable> tables;
    private final FencePlan fence;

    CutoverChecks(CutoverSides sides, CutoverOptions options) {
        this.sides = sides;
        this.source = sides.source();
        this.options = options;
        this.catchUp = new CatchUp(sides);
        this.tables = sides.state().tables().all();
        this.fence = new FencePlan(sides, FenceScopes.of(sides, options), tables, findings);
    }

    /**
     * Runs the checks, and returns the obstacles and warnings.
     *
     * @param paused whether an earlier command has paused writes already. That command took the inventory, so it is not
     *     taken again
     */
    CheckReport run(boolean paused) {
        return check(() -> {
            if (!paused) {
                takeInventory(() -> {
                    new WarmUp(sides).requestRefreshes();
                    catchUp();
                });
            }
        });
    }

    private CheckReport check(Runnable inventory) {
        if (sides.settings().onlySequences()) {
            findings.obstacle("this subscription has only sequences", null, "Cut over the one that has the tables.");
            return findings;
        }
        checkRun();
        if (findings.obstacles().isEmpty()) {
            findings.tryCheck("compare the schemas", () -> new SchemaMatch(sides).compareAndRecord(this::catchUp));
        }
        if (findings.obstacles().isEmpty()) {
            findings.tryCheck("take the inventory", inventory);
        }
        catchUp.dataProblems().forEach(findings::obstacle);
        List<DifferenceStore.Entry> accepted = sides.state().differences().accepted();
        if (!accepted.isEmpty()) {
            findings.warning(
                    "the target differs from the source in these ways, which were accepted",
                    Lists.abbreviateAsLines(accepted),
                    null);
        }
        fence.check();
        if (LargeObjectMirror.isEnabled(sides.settings())) {
            new UnrelatedLargeObjects(source, sides.target())
                    .warning()
                    .ifPresent(problem -> findings.warning(
                            problem.message(),
                            problem.detail().orElse(null),
                            problem.hint().orElse(null)));
        }
        if (options.reverse()) {
            checkReverse();
        }
        return findings;
    }

    /** Like {@link #run}, but also lists the steps, and estimates the pause by timing a catch-up. */
    CheckReport runWithPlan() {
        check(() -> takeInventory(this::catchUp));
        if (new Fence(source)
                .claimOf(sides.id())
                .filter(FenceClaim::fencesSource)
                .isPresent()) {
            findings.warning(
                    "an earlier cutover has left the source fenced",
                    null,
                    "`pgtandem cutover --abort` lets the application write again.");
        }
        findings.plan("target: analyze");
        findings.tryCheck(
                "rehearse the changes to roles and settings", () -> new GlobalsTransfer(sides).plan(findings));
        if (LargeObjectMirror.isEnabled(sides.settings())) {
            findings.plan("target: copy large objects, with their owners and privileges");
        }
        fence.planTriggers();
        if (options.reverse()) {
            findings.plan("target: create a publication, a slot and event triggers for the reverse subscription");
        }
        options.beforeFence().ifPresent(unused -> findings.plan("run the --before-fence command"));
        findings.plan("source: raise the fence, for at most " + formatSeconds(options.maxDowntime())
                + " unless the target is complete by then");
        fence.planPause();
        unloggedTables()
                .forEach(table -> findings.plan("target: bring unlogged table " + table.name() + " up to date"));
        findings.plan("target: apply the rest, and make sequences, roles and large objects exact");
        if (new SuspendedConstraints(sides.target(), sides.id()).isActive()) {
            findings.plan(
                    "target: put back the suspended foreign keys, triggers and rules; the foreign keys are validated after the pause");
        }
        findings.plan("target: open " + sides.context().target() + " as the new primary");
        options.onReady().ifPresent(unused -> findings.plan("run the --on-ready command"));
        findings.plan("source: drop our slot, publication and event triggers; the fence stays");
        if (findings.obstacles().isEmpty()) {
            findings.tryCheck("rehearse the drain", this::estimatePause);
        }
        return findings;
    }

    private void estimatePause() {
        long bytes = TableSizes.read(
                        source, unloggedTables().stream().map(StoredTable::oid).toList())
                .values()
                .stream()
                .mapToLong(TableSizes.Size::bytes)
                .sum();
        Duration pause = catchUp.awaitAll(Optional.of(CATCH_UP_TIMEOUT))
                .plus(FIXED_PAUSE)
                .plusMillis(bytes / BYTES_PER_MILLISECOND);
        findings.plan("expected pause in writes: about " + formatSeconds(pause));
        if (pause.compareTo(options.maxDowntime()) > 0) {
            findings.warning("the expected pause is longer than --max-downtime", null, "Raise it.");
        }
    }

    private void takeInventory(Runnable catchUp) {
        CutoverComparison comparison = CutoverComparison.run(sides.context(), sides.scope(), catchUp);
        comparison.failure().ifPresent(findings::obstacle);
        comparison.leftOut().forEach(line -> findings.warning("left out: " + line, null, null));
    }

    private void catchUp() {
        catchUp.awaitAll(Optional.of(CATCH_UP_TIMEOUT));
    }

    private void checkRun() {
        List<ProblemStore.Entry> problems = sides.state().problems().all().stream()
                .filter(ProblemStore.Entry::blocking)
                .toList();
        Optional<Problem> blocking = problems.stream()
                .filter(entry -> !entry.subject().equals(ProblemStore.AUDIT))
                .map(ProblemStore.Entry::problem)
                .findFirst();
        if (sides.subscription().paused()) {
            findings.obstacle("the subscription is paused", null, "Run `pgtandem resume`.");
        } else if (new SubscriptionStore(sides.target())
                .leaderPid(sides.context().name())
                .isEmpty()) {
            findings.obstacle("no `run` is up", "It is the run that drains the source.", "Start `pgtandem run`.");
        } else if (blocking.isPresent()) {
            findings.obstacle("the subscription is blocked", blocking.get().message() + ".", "See `pgtandem status`.");
        } else {
            catchUp.notReadyProblem().or(catchUp::lagProblem).ifPresent(findings::obstacle);
        }
        if (!problems.isEmpty() && findings.obstacles().isEmpty()) {
            // Audits can be a minute apart, so force a new audit: what the last one found may have been repaired or
            // accepted since.
            findings.tryCheck("compare the catalogs", this::catchUp);
        }
    }

    private void checkReverse() {
        if (new CutoverStore(source, sides.context().name())
                        .find()
                        .filter(entry -> !entry.finished())
                        .isPresent()
                || new SubscriptionStore(source)
                        .find(sides.context().name())
                        .filter(earlier -> earlier.phase() == StoredSubscription.Phase.DROPPING)
                        .isPresent()) {
            findings.obstacle(
                    "the source has an earlier subscription of this name, whose cutover or drop is unfinished",
                    "The reverse subscription needs the name.",
                    "Finish that first.");
        }
        new ReverseChecks(sides.context(), sides.settings(), tables).addTo(findings, sides.scope());
    }

    private List<StoredTable> unloggedTables() {
        return tables.stream().filter(table -> !table.logged()).toList();
    }

    static String formatSeconds(Duration duration) {
        return String.format(Locale.ROOT, "%.1f s", duration.toMillis() / 1000.0);
    }
}
