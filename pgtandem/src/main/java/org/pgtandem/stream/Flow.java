package org.pgtandem.stream;

import java.time.Duration;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Endpoint;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Scope;
import org.pgtandem.connect.Waits;
import org.pgtandem.decode.Handoff;
import org.pgtandem.decode.History;
import org.pgtandem.decode.SlotReader;
import org.pgtandem.engine.Watchdog;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.source.Continuity;
import org.pgtandem.source.Slot;
import org.pgtandem.state.StoredSubscription;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A stream that is set up, from its start to its end.
 *
 * <p>One thread reads the slot, and this one calls the plugin and does all else; they meet in a {@link Handoff}, which is
 * bounded. The source is told of a position only after the plugin's flush has returned, and the bytes up to it have
 * been taken from the output, if that is a pipe. If the slot's reader fails, another starts from that position.
 *
 * <p>When the control connection is lost, the reader is cut off too. A source that is shutting down refuses new
 * connections and waits for its readers to confirm, so each of us would otherwise wait for the other.
 */
final class Flow implements Delivery.Gaps {
    private static final Logger LOG = LoggerFactory.getLogger(Flow.class);
    private static final long TICK_MILLIS = 50;
    private static final long LONGEST_PAUSE_MILLIS = 5000;

    /** At the end, how long the output's reader may take nothing before its bytes are left to come again. */
    private static final Duration PATIENCE_WITH_OUTPUT = Duration.ofSeconds(30);

    /** How long it has in all after a request to stop, which must be met within a few seconds. */
    private static final Duration PATIENCE_WHEN_STOPPING = Duration.ofSeconds(2);

    /**
     * @param mayRepeat whether the plugin may hold rows of a first snapshot that was cut short
     * @param stopping asked between transactions
     */
    record Terms(Outlet.Place start, StreamOptions options, boolean mayRepeat, BooleanSupplier stopping) {}

    /** Thrown between transactions, to leave the rest of a delivery unread. */
    private static final class Finished extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    private final Scope scope;
    private final Control control;
    private final Outlet outlet;
    private final Terms terms;
    private final StoredSubscription subscription;
    private final Watchdog watchdog;
    private final TableBook book;
    private final SourceSettings settings;
    private final Definitions definitions;
    private final NewTables newTables;
    private final Delivery delivery;
    private final Upkeep upkeep;
    private Handoff handoff;
    private Lsn confirmed;
    private boolean readerCut;
    private volatile boolean loading;

    Flow(Scope scope, Control control, Outlet outlet, Watchdog watchdog, Terms terms) {
        this.scope = scope;
        this.control = control;
        this.outlet = outlet;
        this.watchdog = watchdog;
        this.terms = terms;
        this.subscription = control.stream().subscription();
        this.confirmed = terms.start().position();
        this.handoff = new Handoff(confirmed);
        this.book = new TableBook(control, confirmed);
        Masks masks = new Masks(control);
        this.settings = new SourceSettings(control);
        this.definitions = new Definitions(control, book, masks, settings);
        this.newTables = new NewTables(control, book, masks, terms.options().allowedClear());
        boolean hidesLiterals = !masks.isEmpty() && !terms.options().allowsClearDdl();
        this.delivery = new Delivery(
                outlet,
                book,
                definitions,
                new SchemaChanges(control, book, masks, newTables, definitions, outlet.odometer(), hidesLiterals),
                this,
                terms.start());
        this.upkeep = new Upkeep(
                control, book, masks, outlet, new Snapshots(scope, control, book), this::prepareToWait, this::load);
    }

    /** Whether a request to stop will be met soon. Any thread may ask. */
    boolean canStopInGoodOrder() {
        return !loading;
    }

    /** Returns when it was asked to stop, or has caught up once. */
    void run() {
        // The end of a slice could not be confirmed while a transaction is half delivered.
        withReader((session, reader) -> read(session, reader, delivery.isBetweenTransactions()));
        withReader(this::moveSlot);
    }

    /** Repeats the work with a new reader until it succeeds. */
    private void withReader(BiConsumer<Scope, SlotReader> work) {
        for (long pause = 100; ; pause = Math.min(LONGEST_PAUSE_MILLIS, 2 * pause)) {
            Lsn before = confirmed;
            try (Scope session = scope.child()) {
                Endpoint server = prepareSlot(session);
                readerCut = false;
                control.onLoss(() -> {
                    readerCut = true;
                    session.cancel();
                });
                work.accept(session, SlotReader.forOutput(session, server, subscription));
                return;
            } catch (DatabaseException | PgtandemException failure) {
                if (!Failures.isPassing(failure) || Thread.currentThread().isInterrupted()) {
                    throw failure;
                }
                LOG.warn("will retry: {}", Failures.describe("read the slot", failure));
                pause = confirmed.isAfter(before) ? 100 : pause;
                Waits.sleep(pause);
            }
        }
    }

    private void requireReader(Scope session) {
        session.throwFailure();
        if (readerCut) {
            throw Failures.passing("the connection to the source was lost");
        }
    }

    /** The same for a temporary slot, which goes with its reader's connection. */
    void runOn(Scope session, SlotReader reader) {
        read(session, reader, false);
    }

    @Override
    public void before(Lsn next) {
        upkeep.before(next);
    }

    @Override
    public void after() {
        between(false);
    }

    @Override
    public void schemaChanged() {
        upkeep.forgetSequences();
    }

    private void read(Scope session, SlotReader reader, boolean inSlices) {
        definitions.money().applyToSlotReader(reader.connection());
        Handoff current = new Handoff(confirmed);
        handoff = current;
        session.spawn("read", () -> reader.run(current, false, inSlices, () -> false));
        try {
            Handoff.Delivery arrived = current.take(0);
            while (true) {
                arrived.calls().forEach(call -> call.accept(delivery));
                Handoff.Delivery next = current.take(0);
                if (delivery.isBetweenTransactions()) {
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
        long progressAt = System.nanoTime();
        long runningAt = progressAt;
        for (long left = outlet.bytesUntaken(); left > 0; left = outlet.bytesUntaken()) {
            if (System.nanoTime() - progressAt > PATIENCE_WITH_OUTPUT.toNanos()
                    || System.nanoTime() - runningAt > PATIENCE_WHEN_STOPPING.toNanos()) {
                LOG.warn("the output's last {} bytes have not been read, so their events will come again", left);
                return;
            }
            Waits.sleep(5);
            confirmTaken();
            progressAt = outlet.bytesUntaken() < left ? System.nanoTime() : progressAt;
            runningAt = terms.stopping().getAsBoolean() ? runningAt : System.nanoTime();
        }
    }

    private void between(boolean idle) {
        upkeep.after(delivery.position());
        loading = false;
        if (terms.stopping().getAsBoolean() || (terms.options().source().once() && upkeep.hasCaughtUp())) {
            throw new Finished();
        }
        if (settings.refresh()) {
            definitions.forgetAll();
            if (definitions.money().hasChanged()) {
                flush();
                throw Failures.passing("the source's lc_monetary has changed");
            }
        }
        if (outlet.isFlushDue(idle)) {
            flush();
        }
    }

    private void prepareToWait() {
        flush();
        loading = true;
    }

    private void load(Snapshots.Taken snapshot) {
        prepareToWait();
        watchdog.setAlert(true);
        new Load(control, book, definitions, newTables, outlet, snapshot, terms.mayRepeat()).run();
        watchdog.setAlert(false);
        loading = false;
        delivery.moveTo(snapshot.position());
        flush();
        newTables.requireDecisions();
    }

    private void flush() {
        control.requireLeadership();
        outlet.flush(subscription.id(), delivery.place());
        confirmTaken();
    }

    private void confirmTaken() {
        outlet.newlyTaken().ifPresent(position -> {
            confirmed = position;
            handoff.confirm(position);
        });
    }

    /** Frees the slot, which the last reader's session may still hold. Returns the server that was found fit to go on. */
    private Endpoint prepareSlot(Scope session) {
        return control.ask(source -> {
            Endpoint server = control.endpointOf(source);
            Outlet.Place place = delivery.place();
            Continuity.problem(source, subscription, () -> confirmed)
                    .or(() -> {
                        new Slot(source, subscription).release();
                        return new History(session, server, source, subscription)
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
        session.spawn("read", () -> reader.run(new Handoff(confirmed), false, false, () -> false));
        Waits.until(
                () -> {
                    requireReader(session);
                    return control.ask(source -> new Slot(source, subscription).state())
                            .filter(state -> confirmed.isAfter(state.confirmed()))
                            .isEmpty();
                },
                5);
    }
}
