package org.pgtandem.internal.subscription.audit;

import static java.util.stream.Collectors.toSet;

import java.time.Instant;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiFunction;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.RunCounters;
import org.pgtandem.internal.subscription.SessionSignals;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.target.follow.CatalogFollower;
import org.pgtandem.internal.target.follow.SourceReading;
import org.pgtandem.internal.target.schema.Baseline;
import org.pgtandem.internal.target.schema.ObjectMismatch;
import org.pgtandem.internal.target.schema.SchemaComparison;
import org.pgtandem.internal.target.sequence.SequenceMirror;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.model.Difference;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The part of an {@link Audit} that changes the target's schema from the source's catalog: to follow it where no event
 * trigger reports its changes, and to repair differences on request. Only the auditor's thread uses it.
 */
public final class CatalogAudit {
    private static final Logger LOG = LoggerFactory.getLogger(CatalogAudit.class);

    /** The delay after a look at the catalog, as a multiple of its duration. It limits the load from a large catalog. */
    private static final long DELAY_TO_WORK_RATIO = 50;

    /** The delay after a change has failed, likewise. It may have paused the applier for a long index build. */
    private static final long DELAY_TO_FAILURE_RATIO = 10;

    private final CatalogFollower follower;
    private final StoredSubscription subscription;
    private final ApplierControl applier;
    private final SequenceMirror sequences;
    private final BothSides<PgConnection> sides;
    private final PgConnection target;
    private final SessionSignals signals;
    private final RunCounters counters;
    private long nextLookAt = System.nanoTime();

    public CatalogAudit(
            CatalogFollower follower,
            StoredSubscription subscription,
            ApplierControl applier,
            SequenceMirror sequences,
            BothSides<PgConnection> sides,
            SessionSignals signals,
            RunCounters counters) {
        this.follower = follower;
        this.subscription = subscription;
        this.applier = applier;
        this.sequences = sequences;
        this.sides = sides;
        this.target = sides.target();
        this.signals = signals;
        this.counters = counters;
    }

    boolean isBehind() {
        return follower.isBehind(target);
    }

    /** Whether an audit should run now because the source's schema has changed. This looks only now and then. */
    boolean needsAudit() {
        long began = System.nanoTime();
        if (began - nextLookAt < 0) {
            return false;
        }
        try {
            return isBehind();
        } catch (DatabaseException failure) {
            LOG.debug("could not look at the source's catalog; the audit reports that if it lasts", failure);
            return true;
        } finally {
            nextLookAt = System.nanoTime() + (System.nanoTime() - began) * DELAY_TO_WORK_RATIO;
        }
    }

    /**
     * Follows what has changed. Returns false if that must be tried again, because something changed meanwhile.
     *
     * @param tables tables whose stored definitions are out of date, whether or not the tables themselves have changed
     */
    boolean follow(Set<Long> tables) {
        if (!follower.isOn()) {
            return true;
        }
        long began = System.nanoTime();
        long ddlCount = applier.ddlHistory().count();
        try {
            Optional<SourceReading> reading = follower.read(target, tables);
            reading.ifPresent(found -> follower.addLabels(target, found));
            return reading.isEmpty() || change(reading.get(), ddlCount, follower::finish);
        } catch (DatabaseException | PgtandemException failure) {
            nextLookAt = System.nanoTime() + (System.nanoTime() - began) * DELAY_TO_FAILURE_RATIO;
            throw failure;
        }
    }

    /**
     * Repairs the definitions that differ, except in objects with an accepted difference. Returns false if that must be
     * tried again. What cannot be repaired stays a difference.
     */
    boolean repair() {
        SubscriptionState state = subscription.state(target);
        if (!Baseline.isNeeded(subscription.settings())
                || subscription.settings().onlySequences()) {
            return true;
        }
        // What a pending step is about to create is not missing.
        if (state.steps().all().stream().anyMatch(step -> step.stage() != SchemaStep.Stage.LAST) || !follow(Set.of())) {
            return false;
        }
        applier.catchUp();
        long ddlCount = applier.ddlHistory().count();
        Set<String> accepted = state.differences().accepted().stream()
                .map(DifferenceStore.Entry::name)
                .collect(toSet());
        List<ObjectMismatch> mismatches =
                new SchemaComparison(sides, subscription.settings(), subscription.id()).mismatches();
        Set<String> roots = new HashSet<>();
        mismatches.stream()
                .filter(mismatch -> mismatch.difference().kind() != Difference.Kind.EXTRA)
                .forEach(mismatch -> roots.add(mismatch.object()));
        mismatches.stream()
                .filter(mismatch -> accepted.contains(mismatch.identity()))
                .forEach(mismatch -> roots.remove(mismatch.object()));
        Optional<SourceReading> reading = follower.readForRepair(target, roots);
        try {
            return reading.isEmpty() || (!isBehind() && change(reading.get(), ddlCount, follower::repair));
        } catch (PgtandemException failure) {
            if (Failures.isTransient(failure)) {
                throw failure;
            }
            LOG.error(
                    "could not repair the schema. {}",
                    failure.problem().detail().orElse(failure.problem().message()));
            return true;
        }
    }

    /** Changes the target in a pause, once the applier has passed the reading. Returns false if the reading is out of date. */
    private boolean change(
            SourceReading reading,
            long ddlCount,
            BiFunction<PgConnection, SourceReading, CatalogFollower.Result> work) {
        applier.catchUp();
        List<CatalogFollower.Result> results = new ArrayList<>();
        try {
            applier.changeSchema(() -> {
                if (applier.ddlHistory().count() != ddlCount || !follower.hasSameTables(target, reading)) {
                    return Set.of();
                }
                target.inTransaction(() -> {
                    target.execute("SET LOCAL lock_timeout = '1500ms'");
                    results.add(work.apply(target, reading));
                });
                results.get(0).snapshot().ifPresent(applier.ddlHistory()::addReading);
                sequences.reload(target, results.get(0).relations());
                return results.get(0).relations();
            });
        } catch (PgtandemException failure) {
            if (follower.isOutdated(target, reading)) {
                LOG.debug("the source's schema has changed again", failure);
                return false;
            }
            throw failure;
        } finally {
            // A copy that was cancelled starts again, whether or not the change was made.
            signals.workAdded();
        }
        results.forEach(result -> {
            result.statements().forEach(statement -> counters.addDdl(Instant.now(), statement));
            signals.tablesChanged(List.copyOf(result.requeued()));
        });
        return !results.isEmpty();
    }
}
