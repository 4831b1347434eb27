package org.pgtandem.internal.stream;

import java.time.Duration;
import java.util.function.BiConsumer;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.MaskTracker;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.runtime.Supervisor;
import org.pgtandem.internal.source.Slot;
import org.pgtandem.internal.source.SlotContinuity;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.source.decode.ChangeQueue;
import org.pgtandem.internal.source.decode.SlotReader;
import org.pgtandem.internal.source.decode.TimelineCheck;
import org.pgtandem.internal.source.store.StoredStream;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.StreamOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs a stream that has been set up, until it stops.
 *
 * <p>A reader thread reads the slot into a bounded {@link ChangeQueue}. The thread that calls {@link #run} takes from
 * the queue, calls the plugin, and does everything else. A position is confirmed to the source only after the plugin's
 * flush has returned and, if the output is a pipe, its consumer has read the bytes up to that position. If the reader
 * fails, a new reader starts from the confirmed position.
 *
 * <p>When the control connection is lost, the reader is cancelled too. A source that is shutting down refuses new
 * connections and waits for its readers to confirm, so otherwise we would wait to reconnect while the source waited for
 * us.
 */
final class StreamLoop implements EventDispatcher.Listener {
    private static final Logger LOG = LoggerFactory.getLogger(StreamLoop.class);
    private static final long TICK_MILLIS = 50;

    /**
     * When the stream ends, how long to wait for a consumer that reads nothing from the output. Unread events are sent
     * again at the next start.
     */
    private static final Duration CONSUMER_IDLE_TIMEOUT = Duration.ofSeconds(30);

    /** How long to wait for the consumer in total after a request to stop, which must be met within a few seconds. */
    private static final Duration CONSUMER_STOP_TIMEOUT = Duration.ofSeconds(2);

    /**
     * Where the loop starts, and with which options.
     *
     * @param mayRepeat whether the plugin may hold rows of an interrupted first snapshot
     */
    record Parameters(PluginInvoker.ResumePoint start, StreamOptions options, boolean mayRepeat) {}

    /** Thrown between transactions to end the loop, leaving the rest of a delivery unread. */
    private static final class Finished extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    private final Supervisor supervisor;
    private final ControlConnection control;
    private final PluginInvoker invoker;
    private final Parameters parameters;
    private final StoredStream stream;
    private final Watchdog watchdog;
    private final TableHistory history;
    private final CachedSettings settings;
    private final TableDescriber tableDescriber;
    private final DerivedTables derivedTables;
    private final EventDispatcher dispatcher;
    private final StreamMaintenance maintenance;
    private ChangeQueue queue;
    private Lsn confirmed;
    private boolean readerCancelled;
    private volatile boolean loading;

    StreamLoop(
            Supervisor supervisor,
            ControlConnection control,
            PluginInvoker invoker,
            Watchdog watchdog,
            Parameters parameters) {
        this.supervisor = supervisor;
        this.control = control;
        this.invoker = invoker;
        this.watchdog = watchdog;
        this.parameters = parameters;
        this.stream = control.stream();
        this.confirmed = parameters.start().position();
        this.queue = new ChangeQueue(confirmed);
        this.history = new TableHistory(control, confirmed);
        MaskTracker masks = MaskStore.open(control);
        Mapping mapping = Mapping.IDENTITY.withMasks(masks, parameters.options().allowsClearDdl());
        this.settings = new CachedSettings(control);
        this.tableDescriber = new TableDescriber(control, history, mapping, settings);
        this.derivedTables =
                new DerivedTables(control, history, masks, parameters.options().allowedClear());
        this.dispatcher = new EventDispatcher(
                invoker,
                history,
                tableDescriber,
                new SchemaChanges(control, history, mapping, masks, derivedTables, tableDescriber, invoker.counters()),
                this,
                parameters.start());
        this.maintenance = new StreamMaintenance(
                control,
                history,
                mapping,
                masks,
                invoker,
                new StreamSnapshots(supervisor.scope(), control, history),
                this::prepareForSnapshot,
                this::sendSnapshot);
    }

    /**
     * Returns whether the loop will soon notice a request to stop, which it does not while it takes or sends a
     * snapshot. Any thread may call this.
     */
    boolean canStopInGoodOrder() {
        return !loading;
    }

    /** Runs the stream until it is asked to stop or, with --once, until it has caught up. */
    void run() {
        // Read in slices only between transactions, because the end of a slice cannot be confirmed while a transaction
        // is partly delivered.
        withReader((session, reader) -> read(session, reader, dispatcher.isBetweenTransactions()));
        withReader(this::advanceSlot);
    }

    /** Runs the work, and retries it with a new reader after each transient failure. */
    private void withReader(BiConsumer<Scope, SlotReader> work) {
        supervisor.resetFailures();
        supervisor.repeatUntilSuccess(() -> tryWithReader(work), Waits::sleep);
    }

    /** Runs the work once with a new reader. Returns false after a transient failure. */
    private boolean tryWithReader(BiConsumer<Scope, SlotReader> work) {
        Lsn before = confirmed;
        supervisor.recordSessionStart();
        try (Scope session = supervisor.scope().child()) {
            Endpoint server = prepareSlot(session);
            readerCancelled = false;
            control.onLoss(() -> {
                readerCancelled = true;
                session.cancel();
            });
            work.accept(session, SlotReader.forOutput(session, server, stream));
            return true;
        } catch (DatabaseException | PgtandemException failure) {
            if (!Failures.isTransient(failure) || Thread.currentThread().isInterrupted()) {
                throw failure;
            }
            if (confirmed.isAfter(before)) {
                supervisor.resetFailures();
            }
            supervisor.logFailure(Failures.describe("read the slot", failure), false, failure);
            return false;
        }
    }

    private void requireReader(Scope session) {
        session.throwFailure();
        if (readerCancelled) {
            throw Failures.transientFailure("the connection to the source was lost");
        }
    }

    /**
     * Like {@link #run}, for a temporary slot. There is no retry, because the slot is dropped with its reader's
     * connection.
     */
    void runTemporary(Scope session, SlotReader reader) {
        read(session, reader, false);
    }

    @Override
    public void deliveredUpTo(Lsn next) {
        maintenance.sendSnapshotIfReached(next);
    }

    @Override
    public void afterCommit() {
        betweenTransactions(false);
    }

    @Override
    public void schemaChanged() {
        maintenance.forgetSequences();
    }

    private void read(Scope session, SlotReader reader, boolean inSlices) {
        tableDescriber.money().applyToSlotReader(reader.connection());
        ChangeQueue current = new ChangeQueue(confirmed);
        queue = current;
        session.spawn("read", () -> reader.run(current, false, inSlices, () -> false));
        try {
            ChangeQueue.Delivery arrived = current.take(0);
            while (true) {
                arrived.calls().forEach(call -> call.accept(dispatcher));
                ChangeQueue.Delivery next = current.take(0);
                if (dispatcher.isBetweenTransactions()) {
                    if (arrived.urgent()) {
                        flush();
                    }
                    betweenTransactions(next.calls().isEmpty() && !arrived.backlog());
                }
                if (next.calls().isEmpty()) {
                    confirmReadPosition();
                    requireReader(session);
                    next = current.take(TICK_MILLIS);
                }
                arrived = next;
            }
        } catch (Finished finished) {
            flush();
            if (!parameters.options().temporary()) {
                awaitConsumer();
            }
        }
    }

    private void awaitConsumer() {
        Deadline idleDeadline = Deadline.after(CONSUMER_IDLE_TIMEOUT);
        Deadline stopDeadline = Deadline.after(CONSUMER_STOP_TIMEOUT);
        for (long left = invoker.bytesUnread(); left > 0; left = invoker.bytesUnread()) {
            if (idleDeadline.hasPassed() || stopDeadline.hasPassed()) {
                LOG.warn("the output's last {} bytes have not been read, so their events will come again", left);
                return;
            }
            Waits.sleep(5);
            confirmReadPosition();
            if (invoker.bytesUnread() < left) {
                idleDeadline = Deadline.after(CONSUMER_IDLE_TIMEOUT);
            }
            if (!supervisor.isStopping()) {
                stopDeadline = Deadline.after(CONSUMER_STOP_TIMEOUT);
            }
        }
    }

    private void betweenTransactions(boolean idle) {
        maintenance.advance(dispatcher.position());
        loading = false;
        if (supervisor.isStopping() || (parameters.options().source().once() && maintenance.hasCaughtUp())) {
            throw new Finished();
        }
        if (settings.refresh()) {
            tableDescriber.invalidateAll();
            if (tableDescriber.money().hasChanged()) {
                flush();
                throw Failures.transientFailure("the source's lc_monetary has changed");
            }
        }
        if (invoker.isFlushDue(idle)) {
            flush();
        }
    }

    private void prepareForSnapshot() {
        flush();
        loading = true;
    }

    private void sendSnapshot(StreamSnapshots.ImportedSnapshot snapshot) {
        prepareForSnapshot();
        watchdog.withFastPolling(new SnapshotLoad(
                control, history, tableDescriber, derivedTables, invoker, snapshot, parameters.mayRepeat())::run);
        loading = false;
        dispatcher.moveTo(snapshot.position());
        flush();
        derivedTables.requireDecisions();
    }

    private void flush() {
        control.requireLeadership();
        invoker.flush(stream.id(), dispatcher.resumePoint());
        confirmReadPosition();
    }

    private void confirmReadPosition() {
        // A setup that was repeated has flushed the position of a slot that is gone.
        invoker.pollReadPosition()
                .filter(position -> !confirmed.isAfter(position))
                .ifPresent(position -> {
                    confirmed = position;
                    queue.confirm(position);
                });
    }

    /**
     * Checks that the stream can continue from its position, and frees the slot, which the previous reader's session
     * may still hold. Returns an endpoint pinned to the server that was checked.
     */
    private Endpoint prepareSlot(Scope session) {
        return control.query(source -> {
            Endpoint server = control.endpointOf(source);
            PluginInvoker.ResumePoint point = dispatcher.resumePoint();
            SlotContinuity.problem(source, stream, () -> confirmed)
                    .or(() -> {
                        new Slot(source, stream).terminateHolders();
                        return new TimelineCheck(session, server, source, stream)
                                .findDivergence(point.lastCommit(), point.position());
                    })
                    .ifPresent(problem -> {
                        throw PgtandemException.blocked(problem);
                    });
            return server;
        });
    }

    /**
     * Advances the slot to the confirmed position. A reader reports its position as soon as it starts, so one is
     * started for that alone.
     */
    private void advanceSlot(Scope session, SlotReader reader) {
        session.spawn("read", () -> reader.run(new ChangeQueue(confirmed), false, false, () -> false));
        Waits.until(
                () -> {
                    requireReader(session);
                    return control.query(source -> new Slot(source, stream).state())
                            .filter(state -> confirmed.isAfter(state.confirmed()))
                            .isEmpty();
                },
                5);
    }
}
