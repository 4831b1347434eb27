package org.pgtandem.engine;

import java.util.List;
import java.util.function.Consumer;
import org.pgtandem.catalog.Relations;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Signal;
import org.pgtandem.copy.Sequences;
import org.pgtandem.copy.Workplace;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.source.Continuity;
import org.pgtandem.state.ProblemStore;
import org.pgtandem.state.RequestStore;
import org.pgtandem.state.StepStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.StoredTable;
import org.pgtandem.state.SubscriptionStore;
import org.pgtandem.state.TableStore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Looks, now and then, for what the stream does not tell; and answers {@code wait}, which must not succeed over any of
 * it.
 *
 * <p>It has a thread of its own. A {@code wait} is answered only by a round that began after it was heard: the applier
 * passes a fresh marker, the catalogs are compared, nothing is left to copy, and the sequences are set.
 */
final class Auditor {
    private static final Logger LOG = LoggerFactory.getLogger(Auditor.class);
    private static final String SUBJECT = "audit";
    private static final long SHORTEST_PAUSE_MILLIS = 2000;

    /** Keeps the audit of a large catalog to a small share of the servers' time. */
    private static final long PAUSE_TO_WORK = 200;

    private final Workplace workplace;
    private final StoredSubscription subscription;
    private final Database source;
    private final Database target;
    private final Consumer<List<Long>> onRequeue;
    private final TableStore tables;
    private final RequestStore requests;
    private final Drift drift;
    private long nextAuditAt = System.nanoTime() + SHORTEST_PAUSE_MILLIS * 1_000_000;
    private List<String> warned = List.of();

    Auditor(Workplace workplace, Database source, Database target, Consumer<List<Long>> onRequeue) {
        this.workplace = workplace;
        this.subscription = workplace.subscription();
        this.source = source;
        this.target = target;
        this.onRequeue = onRequeue;
        this.tables = new TableStore(target, subscription.id());
        this.requests = new RequestStore(target, subscription.id());
        this.drift = new Drift(source, target, subscription);
    }

    void run(Signal wake) {
        while (!Thread.currentThread().isInterrupted()) {
            wake.await(SHORTEST_PAUSE_MILLIS);
            long lastRequest = workplace.reporter().lastRequest();
            requireContinuity();
            if (requests.pending().stream().anyMatch(request -> request.number() <= lastRequest)
                    && isSettled(lastRequest)) {
                answerWaits(lastRequest);
            } else if (System.nanoTime() - nextAuditAt >= 0) {
                long began = System.nanoTime();
                audit(lastRequest, false);
                nextAuditAt =
                        System.nanoTime() + Math.min(60_000_000_000L, (System.nanoTime() - began) * PAUSE_TO_WORK);
            }
        }
    }

    private void answerWaits(long lastRequest) {
        workplace.applier().awaitPosition(workplace.markers().get());
        requireContinuity();
        if (audit(lastRequest, true) && isSettled(lastRequest)) {
            workplace.reporter().clear(ProblemStore.STREAM);
            requests.finishWaitsUpTo(lastRequest);
        }
    }

    private void requireContinuity() {
        Continuity.problem(source, subscription, workplace.applier()::position).ifPresent(problem -> {
            throw PgtandemException.blocked(problem);
        });
    }

    /** Requests are looked at first: one that is taken meanwhile has left its mark on the tables. */
    private boolean isSettled(long lastRequest) {
        return requests.pending().stream()
                        .noneMatch(
                                request -> request.number() <= lastRequest && request.kind() != RequestStore.Kind.WAIT)
                && tables.notReadyOids().isEmpty()
                && new StepStore(target, subscription.id()).count() == 0;
    }

    /** Returns whether all is well. */
    private boolean audit(long lastRequest, boolean setSequences) {
        try {
            drift.changedTables().forEach(this::requeue);
            Relations relations = new Relations(source);
            warn(drift.warnings(relations));
            drift.requireNoneThatBlocks(relations);
            if (setSequences) {
                new Sequences(source, target, subscription).copyValues();
            }
            workplace.reporter().clear(SUBJECT);
            return true;
        } catch (DatabaseException | PgtandemException failure) {
            if (failure instanceof DatabaseException database && database.hasState("08", "57")) {
                throw failure;
            }
            workplace
                    .reporter()
                    .record(ProblemStore.Entry.of(
                            SUBJECT,
                            setSequences ? "compare the catalogs and set the sequences" : "compare the catalogs",
                            failure,
                            lastRequest));
            return false;
        }
    }

    private void requeue(StoredTable table) {
        LOG.warn("table {} has changed on the source in a way that the stream does not carry", table.name());
        List<Long> oids = List.of(table.oid());
        workplace.applier().between(oids, () -> target.inTransaction(() -> tables.requeue(oids)));
        onRequeue.accept(oids);
    }

    private void warn(List<String> warnings) {
        warnings.stream().filter(warning -> !warned.contains(warning)).forEach(LOG::warn);
        warned = warnings;
        new SubscriptionStore(target).saveWarnings(subscription.id(), warnings);
    }
}
