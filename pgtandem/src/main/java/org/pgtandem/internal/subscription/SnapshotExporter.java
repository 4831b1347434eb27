package org.pgtandem.internal.subscription;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.util.Signal;
import org.pgtandem.internal.util.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Exports a snapshot of the source and a snapshot of the target, both at the same position in the stream, for a
 * {@code verify} in another process.
 *
 * <p>The exporter runs on its own thread. It answers a request with the snapshots' names, and keeps the snapshots open
 * until the request is removed, or for a few seconds at most. The applier never waits for the requesting process, so
 * replication continues if that process is killed.
 */
public final class SnapshotExporter {
    private static final Logger LOG = LoggerFactory.getLogger(SnapshotExporter.class);
    private static final long IDLE_MILLIS = 60_000;
    private static final long POLL_MILLIS = 10;
    private static final int MAX_POLLS = 500;

    private final CommandContext context;
    private final StoredSubscription subscription;
    private final ApplierControl applier;
    private final Scope scope;

    SnapshotExporter(CommandContext context, StoredSubscription subscription, ApplierControl applier, Scope scope) {
        this.context = context;
        this.subscription = subscription;
        this.applier = applier;
        this.scope = scope;
    }

    /**
     * Serves requests until the thread is interrupted.
     *
     * @param requested signalled when a request for snapshots arrives; no connection is opened before that
     */
    void run(Signal requested) {
        while (!Thread.currentThread().isInterrupted()) {
            if (requested.await(IDLE_MILLIS)) {
                try (Scope requestScope = scope.child()) {
                    serve(
                            requestScope,
                            subscription.state(open(requestScope, Side.TARGET)).requests());
                }
            }
        }
    }

    private void serve(Scope requestScope, RequestStore requests) {
        List<Long> numbers = requests.numbersOf(RequestStore.Kind.SNAPSHOTS);
        if (numbers.isEmpty()) {
            return;
        }
        BooleanSupplier stillRequested =
                () -> !Collections.disjoint(numbers, requests.numbersOf(RequestStore.Kind.SNAPSHOTS));
        try {
            List<String> names = export(
                    applier,
                    new BothSides<>(open(requestScope, Side.SOURCE), open(requestScope, Side.TARGET)),
                    stillRequested);
            numbers.forEach(number -> requests.saveAnswer(number, names));
            for (int poll = 0; poll < MAX_POLLS && stillRequested.getAsBoolean(); poll++) {
                Waits.sleep(POLL_MILLIS);
            }
        } catch (DatabaseException failure) {
            LOG.warn("{}", Failures.describe("export snapshots for verify", failure));
        }
        numbers.forEach(requests::remove);
    }

    /**
     * Exports both snapshots at the same position in the stream, and leaves each connection in the exporting
     * transaction.
     *
     * @return the snapshots' names, with the source's first; empty if they are no longer requested
     */
    public static List<String> export(
            ApplierControl applier, BothSides<PgConnection> sides, BooleanSupplier stillRequested) {
        // Catch up first, or the source's snapshot would stay open until the whole backlog is applied.
        applier.catchUp();
        for (long delayMillis = 0; stillRequested.getAsBoolean(); delayMillis = Math.min(200, delayMillis + 2)) {
            List<String> names = new ArrayList<>();
            boolean aligned = applier.atSnapshot(
                    () -> {
                        names.add(Snapshot.export(sides.source()));
                        return Snapshot.current(sides.source());
                    },
                    () -> names.add(Snapshot.export(sides.target())));
            if (aligned) {
                return names;
            }
            sides.source().execute("ROLLBACK");
            sides.target().execute("ROLLBACK");
            Waits.sleep(delayMillis);
        }
        return List.of();
    }

    private PgConnection open(Scope requestScope, Side side) {
        return requestScope.open(
                side == Side.SOURCE ? context.source() : context.target(),
                CommandContext.applicationNamePrefix(subscription.id()) + "snapshots");
    }
}
