package org.pgtandem.stream;

import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.check.Preflight;
import org.pgtandem.check.StreamPreflight;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Endpoint;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Scope;
import org.pgtandem.connect.Sql;
import org.pgtandem.connect.Waits;
import org.pgtandem.decode.SlotReader;
import org.pgtandem.destination.Destination;
import org.pgtandem.engine.Watchdog;
import org.pgtandem.model.Activity;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.source.Capture;
import org.pgtandem.source.Leftovers;
import org.pgtandem.source.Slot;
import org.pgtandem.source.SourceFormat;
import org.pgtandem.state.Context;
import org.pgtandem.state.Settings;
import org.pgtandem.state.StoredStream;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.StreamFormat;
import org.pgtandem.state.StreamStore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The {@code stream} command: takes the right to run, starts the plugin, creates the stream if need be, and lets it flow.
 *
 * <p>All happens on one thread, in two phases. While it works, {@link #close} asks it to flush and end at the next commit,
 * and failing that cancels the scope, which interrupts it and cuts its connections. Then it closes the plugin and removes a
 * temporary stream. The monitor keeps an interruption out of that second phase.
 */
public final class StreamRunner implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(StreamRunner.class);
    private static final long PATIENCE_MILLIS = 5000;

    private final Endpoint endpoint;
    private final String name;
    private final StreamOptions options;
    private final Destination destination;
    private final Outlet outlet;
    private final Scope scope = new Scope();
    private final Thread thread = new Thread(this::work, "pgtandem-stream");
    private volatile Optional<PgtandemException> outcome = Optional.empty();
    private boolean working = true;
    private boolean cancelled;
    private volatile @Nullable Flow flow;
    private volatile boolean stopping;
    private boolean pluginStarted;
    /** Which start of the stream this is; zero until it has been counted. */
    private long startNumber;

    public StreamRunner(Endpoint endpoint, String name, StreamOptions options, OutputPlugin plugin) {
        this.endpoint = endpoint;
        this.name = options.temporary() ? name + " (temporary " + StoredSubscription.newId() + ")" : name;
        this.options = options;
        this.destination = Destination.of(options, plugin);
        this.outlet = new Outlet(destination);
    }

    /** The name under which the source knows it, which for a temporary stream is not the one given. */
    public String name() {
        return name;
    }

    public Activity activity() {
        return outlet.odometer();
    }

    public void start() {
        thread.start();
    }

    public void join() throws InterruptedException {
        thread.join();
        if (outcome.isPresent()) {
            throw outcome.get();
        }
    }

    @Override
    public void close() {
        stopping = true;
        if (Thread.currentThread().equals(thread)) {
            return;
        }
        long began = System.nanoTime();
        while (thread.isAlive() && isWorthWaitingFor() && (System.nanoTime() - began) / 1_000_000 < PATIENCE_MILLIS) {
            LockSupport.parkNanos(5_000_000);
        }
        cancel();
        Waits.joinUninterruptibly(thread);
    }

    private synchronized void cancel() {
        if (working) {
            cancelled = true;
            thread.interrupt();
            scope.cancel();
        }
    }

    /** Returns whether the work was cancelled, so that its failure means nothing. */
    private synchronized boolean endWork() {
        working = false;
        Thread.interrupted();
        return cancelled;
    }

    private void work() {
        Optional<PgtandemException> thrown = attempt(this::run);
        Optional<PgtandemException> failure = endWork() ? Optional.empty() : thrown;
        // The plugin is closed while we still have the right to run, so that no standby starts beside it.
        Optional<PgtandemException> closing = pluginStarted ? attempt(outlet::close) : Optional.empty();
        scope.close();
        Optional<PgtandemException> tidying =
                (options.temporary() ? pluginStarted : startNumber > 0 && failure.isPresent())
                        ? attempt(() -> tidy(failure))
                        : Optional.empty();
        outcome = failure.or(() -> closing).or(() -> tidying);
    }

    private boolean isWorthWaitingFor() {
        Flow flowing = flow;
        return flowing != null && flowing.canStopInGoodOrder();
    }

    private void run() {
        Database first = connect();
        // Before we take the lock, or another stream that starts now would take us for the earlier release.
        SourceFormat.migrate(first);
        StreamFormat.FORMAT.exists(first);
        Database source =
                Standby.awaitLeadership(first, () -> scope.open(endpoint, "pgtandem stream"), name, outlet.odometer());
        StreamStore store = new StreamStore(source);
        StreamCommands.sweepTemporaryOnes(source);
        Optional<StoredStream> found = store.find(name);
        found.ifPresentOrElse(stream -> StreamPreflight.requireAgreement(stream, options), this::check);
        pluginStarted = true;
        Optional<String> stored = outlet.start(new StreamContext(
                name,
                found.map(StoredStream::id),
                source.text("SELECT current_database()::text"),
                found.filter(StoredStream::isRunning).isEmpty(),
                options.pluginOptions(),
                destination.output()));
        Optional<Outlet.Place> position = stored.map(token ->
                found.flatMap(stream -> Outlet.placeIn(token, stream.id())).orElseThrow(this::foreignPosition));
        StoredStream stream = found.orElseGet(() -> create(source));

        MaskStore.add(source, stream.id(), options.masks());
        startNumber = stream.starts() + 1;
        store.noteStart(
                stream.id(),
                new Capture(source, stream.subscription()).settingsToGoOn().updatedBy(options.source()));
        Leftovers.endSessions(source, stream.id());
        flow(source, position, stored.map(token -> token.endsWith(Tokens.CUT)).orElse(true));
    }

    /** @param keepsParts whether the output may have kept what came after its last flush */
    private void flow(Database source, Optional<Outlet.Place> stored, boolean keepsParts) {
        StreamStore store = new StreamStore(source);
        StoredStream intended = store.find(name).orElseThrow();
        Watchdog watchdog = new Watchdog(intended.subscription());
        watchdog.startOnSource(scope, endpoint);
        try (Scope first = scope.child()) {
            SlotReader reader = SlotReader.forOutput(first, endpoint, intended.subscription());
            Outlet.Place start = intended.isRunning()
                    ? stored.orElseGet(() -> Outlet.Place.startingAt(slotPosition(source, intended)))
                    : Outlet.Place.startingAt(setUp(first, source, intended, reader));
            Control control =
                    new Control(scope, endpoint, source, store.find(name).orElseThrow());
            Flow flowing = new Flow(
                    scope,
                    control,
                    outlet,
                    watchdog,
                    new Flow.Terms(start, options, keepsParts && intended.snapshotBegun(), () -> stopping));
            flow = flowing;
            LOG.info("streaming from {}, from {}", endpoint, start.position());
            if (options.temporary()) {
                flowing.runOn(first, reader);
            } else {
                first.cancel();
                flowing.run();
            }
        }
    }

    private Lsn setUp(Scope first, Database source, StoredStream intended, SlotReader reader) {
        try (Database underSnapshot = first.open(endpoint, Context.readerName(intended.id()))) {
            return new StreamSetup(source, intended).run(reader.connection(), underSnapshot, outlet);
        }
    }

    private static Lsn slotPosition(Database source, StoredStream stream) {
        Slot slot = new Slot(source, stream.subscription());
        slot.release();
        Optional<Slot.State> state = slot.state();
        return state.orElseThrow(() ->
                        PgtandemException.blocked(slot.problem(state, Lsn.ZERO).orElseThrow()))
                .confirmed();
    }

    private Database connect() {
        try {
            return scope.open(endpoint, "pgtandem stream");
        } catch (DatabaseException failure) {
            throw new PgtandemException(
                    PgtandemException.Kind.REFUSED, Failures.unreachable(endpoint, failure), failure);
        }
    }

    private void check() {
        try (Scope checking = scope.child()) {
            CheckReport report = new StreamPreflight(endpoint, name, options).run(checking);
            Preflight.refuse(report.obstacles());
            report.warnings().forEach(warning -> LOG.warn("{}", warning.message()));
        }
    }

    private StoredStream create(Database source) {
        Settings wanted = Settings.of(options.source());
        Settings settings = wanted.capturesDdl() && (options.temporary() || !Capture.isAllowed(source))
                ? wanted.withoutTriggers()
                : wanted;
        // A later start may leave the masks out, so the stream must never exist without them.
        return new StreamStore(source)
                .create(
                        name,
                        settings,
                        options.snapshot(),
                        options.temporary(),
                        id -> MaskStore.add(source, id, options.masks()));
    }

    private PgtandemException foreignPosition() {
        return PgtandemException.refused(
                "the output has a position that does not belong to stream " + Sql.literal(name) + " on this source",
                "It was written by another stream, or by one that has been dropped. Going on from it would leave a gap.",
                "Check --source and --name, or start with an empty output.");
    }

    private void tidy(Optional<PgtandemException> failure) {
        try (Database source = Database.open(endpoint, "pgtandem stream")) {
            StreamStore store = new StreamStore(source);
            if (options.temporary()) {
                // Since our connection closed, another process may be sweeping it away.
                store.leadership(name).takeSoon();
                store.find(name).ifPresent(stream -> StreamCommands.remove(source, stream));
            } else if (!stopping) {
                failure.ifPresent(cause -> store.saveError(name, startNumber, cause.problem()));
            }
        }
    }

    private static Optional<PgtandemException> attempt(Runnable work) {
        try {
            work.run();
            return Optional.empty();
        } catch (PluginFailure failure) {
            return Optional.of(failure.forCaller());
        } catch (PgtandemException failure) {
            return Optional.of(failure);
        } catch (RuntimeException | Error failure) {
            return Optional.of(new PgtandemException(
                    PgtandemException.Kind.FAILED, Failures.describe("stream", failure), failure));
        }
    }
}
