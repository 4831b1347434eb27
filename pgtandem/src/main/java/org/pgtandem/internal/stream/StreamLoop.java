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
 * A stream that is set up, from its start to its end.
 *
 * <p>One thread reads the slot, and this one calls the plugin and does all else; they meet in a {@link ChangeQueue}, which is
 * bounded. The source is told of a position only after the plugin's flush has returned, and the bytes up to it have
 * been taken from the output, if that is a pipe. If the slot's reader fails, another starts from that position.
 *
 * <p>When the control connection is lost, the reader is cut off too. A source that is shutting down refuses new
 * connections and waits for its readers to confirm, so each of us would otherwise wait for the other.
 */
final class StreamLoop implements EventDispatcher.Gaps {
    private static final Logger LOG = LoggerFactory.getLogger(StreamLoop.class);
    private static final long TICK_MILLIS = 50;

    /** At the end, how long the output's reader may take nothing before its bytes are left to come again. */
    private static final Duration PATIENCE_WITH_OUTPUT = Duration.ofSeconds(30);

    /** How long it has in all after a request to stop, which must be met within a few seconds. */
    private static final Duration PATIENCE_WHEN_STOPPING = Duration.ofSeconds(2);

    /** @param mayRepeat whether the plugin may hold rows of a first snapshot that was cut short */
    record Terms(PluginInvoker.Place start, StreamOptions options, boolean mayRepeat) {}

    /** Thrown between transactions, to leave the rest of a delivery unread. */
    private static final class Finished extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    private final Supervisor supervisor;
    private final ControlConnection control;
    private final PluginInvoker invoker;
    private final Terms terms;
    private final StoredStream stream;
    private final Watchdog watchdog;
    private final TableHistory book;
    private final CachedSettings settings;
    private final TableDescriber tableDescriber;
    private final DerivedTables derivedTables;
    private final EventDispatcher dispatcher;
    private final StreamMaintenance maintenance;
    private ChangeQueue queue;
    private Lsn confirmed;
    private boolean readerCut;
    private volatile boolean loading;

    StreamLoop(
            Supervisor supervisor, ControlConnection control, PluginInvoker invoker, Watchdog watchdog, Terms terms) {
        this.supervisor = supervisor;
        this.control = control;
        this.invoker = invoker;
        this.watchdog = watchdog;
        this.terms = terms;
        this.stream = control.stream();
        this.confirmed = terms.start().position();
        this.queue = new ChangeQueue(confirmed);
        this.book = new TableHistory(control, confirmed);
        MaskTracker masks = MaskStore.open(control);
        Mapping mapping = Mapping.IDENTITY.withMasks(masks, terms.options().allowsClearDdl());
        this.settings = new CachedSettings(control);
        this.tableDescriber = new TableDescriber(control, book, mapping, settings);
        this.derivedTables =
                new DerivedTables(control, book, masks, terms.options().allowedClear());
        this.dispatcher = new EventDispatcher(
                invoker,
                book,
                tableDescriber,
                new SchemaChanges(control, book, mapping, masks, derivedTables, tableDescriber, invoker.counters()),
                this,
                terms.start());
        this.maintenance = new StreamMaintenance(
                control,
                book,
                mapping,
                masks,
                invoker,
                new StreamSnapshots(supervisor.scope(), control, book),
                this::prepareToWait,
                this::load);
    }

    /** Whether a request to stop will be met soon. Any thread may ask. */
    boolean canStopInGoodOrder() {
        return !loading;
    }

    /** Returns when it was asked to stop, or has caught up once. */
    void run() {
        // The end of a slice could not be confirmed while a transaction is half delivered.
        withReader((session, reader) -> read(session, reader, dispatcher.isBetweenTransactions()));
        withReader(this::moveSlot);
    }

    /** Repeats the work with a new reader until it succeeds. */
    private void withReader(BiConsumer<Scope, SlotReader> work) {
        supervisor.forgetFailures();
        supervisor.repeat(() -> tryWithReader(work), Waits::sleep);
    }

    /** Returns false after a transient failure. */
    private boolean tryWithReader(BiConsumer<Scope, SlotReader> work) {
        Lsn before = confirmed;
        supervisor.noteSessionStart();
        try (Scope session = supervisor.scope().child()) {
            Endpoint server = prepareSlot(session);
            readerCut = false;
            control.onLoss(() -> {
                readerCut = true;
                session.cancel();
            });
            work.accept(session, SlotReader.forOutput(session, server, stream));
            return true;
        } catch (DatabaseException | PgtandemException failure) {
            if (!Failures.isTransient(failure) || Thread.currentThread().isInterrupted()) {
                throw failure;
            }
            if (confirmed.isAfter(before)) {
                supervisor.forgetFailures();
            }
            supervisor.noteFailure(Failures.describe("read the slot", failure), false, failure);
            return false;
        }
    }

    private void requireReader(Scope session) {
        session.throwFailure();
        if (readerCut) {
            throw Failures.transientFailure("the connection to the source was lost");
        }
    }

    /** The same for a temporary slot, which goes with its reader's connection. */
    void runOn(Scope session, SlotReader reader) {
        read(session, reader, false);
    }

    @Override
    public void before(Lsn next) {
        maintenance.before(next);
    }

    @Override
    public void after() {
        between(false);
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
                    between(next.calls().isEmpty() && !arrived.backlog());
                }
                if (next.calls().isEmpty()) {
                    confirmTaken();
                    requireReader(session);
                    next = current.take(TICK_MILLIS);
                }
                arrived = next;
            }
        } catch (Finished finished) {
            flush();
            if (!terms.options().temporary()) {
                awaitOutputsReader();
            }
        }
    }

    private void awaitOutputsReader() {
        Deadline forProgress = Deadline.after(PATIENCE_WITH_OUTPUT);
        Deadline forStopping = Deadline.after(PATIENCE_WHEN_STOPPING);
        for (long left = invoker.bytesUntaken(); left > 0; left = invoker.bytesUntaken()) {
            if (forProgress.hasPassed() || forStopping.hasPassed()) {
                LOG.warn("the output's last {} bytes have not been read, so their events will come again", left);
                return;
            }
            Waits.sleep(5);
            confirmTaken();
            if (invoker.bytesUntaken() < left) {
                forProgress = Deadline.after(PATIENCE_WITH_OUTPUT);
            }
            if (!supervisor.isStopping()) {
                forStopping = Deadline.after(PATIENCE_WHEN_STOPPING);
            }
        }
    }

    private void between(boolean idle) {
        maintenance.after(dispatcher.position());
        loading = false;
        if (supervisor.isStopping() || (terms.options().source().once() && maintenance.hasCaughtUp())) {
            throw new Finished();
        }
        if (settings.refresh()) {
            tableDescriber.forgetAll();
            if (tableDescriber.money().hasChanged()) {
                flush();
                throw Failures.transientFailure("the source's lc_monetary has changed");
            }
        }
        if (invoker.isFlushDue(idle)) {
            flush();
        }
    }

    private void prepareToWait() {
        flush();
        loading = true;
    }

    private void load(StreamSnapshots.Taken snapshot) {
        prepareToWait();
        watchdog.setAlert(true);
        new SnapshotLoad(control, book, tableDescriber, derivedTables, invoker, snapshot, terms.mayRepeat()).run();
        watchdog.setAlert(false);
        loading = false;
        dispatcher.moveTo(snapshot.position());
        flush();
        derivedTables.requireDecisions();
    }

    private void flush() {
        control.requireLeadership();
        invoker.flush(stream.id(), dispatcher.place());
        confirmTaken();
    }

    private void confirmTaken() {
        invoker.newlyTaken().ifPresent(position -> {
            confirmed = position;
            queue.confirm(position);
        });
    }

    /** Frees the slot, which the last reader's session may still hold. Returns the server that was found fit to go on. */
    private Endpoint prepareSlot(Scope session) {
        return control.ask(source -> {
            Endpoint server = control.endpointOf(source);
            PluginInvoker.Place place = dispatcher.place();
            SlotContinuity.problem(source, stream, () -> confirmed)
                    .or(() -> {
                        new Slot(source, stream).release();
                        return new TimelineCheck(session, server, source, stream)
                                .changedUpTo(place.lastCommit(), place.position());
                    })
                    .ifPresent(problem -> {
                        throw PgtandemException.blocked(problem);
                    });
            return server;
        });
    }

    /** A reader tells the source of its position first thing, so one is started for just that. */
    private void moveSlot(Scope session, SlotReader reader) {
        session.spawn("read", () -> reader.run(new ChangeQueue(confirmed), false, false, () -> false));
        Waits.until(
                () -> {
                    requireReader(session);
                    return control.ask(source -> new Slot(source, stream).state())
                            .filter(state -> confirmed.isAfter(state.confirmed()))
                            .isEmpty();
                },
                5);
    }
}
