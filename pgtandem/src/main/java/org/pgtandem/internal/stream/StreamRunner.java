package org.pgtandem.internal.stream;

import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.check.Preflight;
import org.pgtandem.internal.check.StreamPreflight;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.Slot;
import org.pgtandem.internal.source.SourceCleanup;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.source.decode.SlotReader;
import org.pgtandem.internal.source.store.SourceFormat;
import org.pgtandem.internal.source.store.StoredStream;
import org.pgtandem.internal.source.store.StreamFormat;
import org.pgtandem.internal.source.store.StreamStore;
import org.pgtandem.internal.stream.destination.Destination;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.Activity;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.OutputPlugin;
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
    private final PluginInvoker invoker;
    private final Scope scope = new Scope();
    private final Thread thread = new Thread(this::work, "pgtandem-stream");
    private volatile Optional<PgtandemException> outcome = Optional.empty();
    private boolean working = true;
    private boolean cancelled;
    private volatile @Nullable StreamLoop loop;
    private volatile boolean stopping;
    private boolean pluginStarted;
    /** Which start of the stream this is; zero until it has been counted. */
    private long startNumber;

    public StreamRunner(Endpoint endpoint, String name, StreamOptions options, OutputPlugin plugin) {
        this.endpoint = endpoint;
        this.name = options.temporary() ? name + " (temporary " + StoredSubscription.newId() + ")" : name;
        this.options = options;
        this.destination = Destination.of(options, plugin);
        this.invoker = new PluginInvoker(destination);
    }

    /** The name under which the source knows it, which for a temporary stream is not the one given. */
    public String name() {
        return name;
    }

    public Activity activity() {
        return invoker.counters();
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
        Optional<PgtandemException> closing = pluginStarted ? attempt(invoker::close) : Optional.empty();
        scope.close();
        Optional<PgtandemException> tidying =
                (options.temporary() ? pluginStarted : startNumber > 0 && failure.isPresent())
                        ? attempt(() -> tidy(failure))
                        : Optional.empty();
        outcome = failure.or(() -> closing).or(() -> tidying);
    }

    private boolean isWorthWaitingFor() {
        StreamLoop flowing = loop;
        return flowing != null && flowing.canStopInGoodOrder();
    }

    private void run() {
        PgConnection first = connect();
        // Before we take the lock, or another stream that starts now would take us for the earlier release.
        SourceFormat.migrate(first);
        StreamFormat.FORMAT.exists(first);
        PgConnection source =
                Standby.awaitLeadership(first, () -> scope.open(endpoint, "pgtandem stream"), name, invoker.counters());
        StreamStore store = new StreamStore(source);
        StreamCommands.sweepTemporaryOnes(source);
        Optional<StoredStream> found = store.find(name);
        found.ifPresentOrElse(stream -> StreamPreflight.requireAgreement(stream, options), this::check);
        pluginStarted = true;
        Optional<String> stored = invoker.start(new StreamContext(
                name,
                found.map(StoredStream::id),
                source.queryString("SELECT current_database()::text"),
                found.filter(StoredStream::isRunning).isEmpty(),
                options.pluginOptions(),
                destination.output()));
        Optional<PluginInvoker.Place> position =
                stored.map(token -> found.flatMap(stream -> PluginInvoker.placeIn(token, stream.id()))
                        .orElseThrow(this::foreignPosition));
        StoredStream stream = found.orElseGet(() -> create(source));

        MaskStore.add(source, stream.id(), options.masks());
        startNumber = stream.starts() + 1;
        store.noteStart(
                stream.id(),
                new DdlCapture(source, stream.subscription()).settingsToGoOn().updatedBy(options.source()));
        SourceCleanup.endSessions(source, stream.id());
        flow(
                source,
                position,
                stored.flatMap(PositionToken::parse)
                        .map(PositionToken::partialSnapshot)
                        .orElse(true));
    }

    /** @param keepsParts whether the output may have kept what came after its last flush */
    private void flow(PgConnection source, Optional<PluginInvoker.Place> stored, boolean keepsParts) {
        StreamStore store = new StreamStore(source);
        StoredStream intended = store.find(name).orElseThrow();
        Watchdog watchdog = new Watchdog(intended.subscription());
        watchdog.startOnSource(scope, endpoint);
        try (Scope first = scope.child()) {
            SlotReader reader = SlotReader.forOutput(first, endpoint, intended.subscription());
            PluginInvoker.Place start = intended.isRunning()
                    ? stored.orElseGet(() -> PluginInvoker.Place.startingAt(slotPosition(source, intended)))
                    : PluginInvoker.Place.startingAt(setUp(first, source, intended, reader));
            ControlConnection control = new ControlConnection(
                    scope, endpoint, source, store.find(name).orElseThrow());
            StreamLoop flowing = new StreamLoop(
                    scope,
                    control,
                    invoker,
                    watchdog,
                    new StreamLoop.Terms(start, options, keepsParts && intended.snapshotBegun(), () -> stopping));
            loop = flowing;
            LOG.info("streaming from {}, from {}", endpoint, start.position());
            if (options.temporary()) {
                flowing.runOn(first, reader);
            } else {
                first.cancel();
                flowing.run();
            }
        }
    }

    private Lsn setUp(Scope first, PgConnection source, StoredStream intended, SlotReader reader) {
        try (PgConnection underSnapshot = first.open(endpoint, CommandContext.readerName(intended.id()))) {
            return new StreamSetup(source, intended).run(reader.connection(), underSnapshot, invoker);
        }
    }

    private static Lsn slotPosition(PgConnection source, StoredStream stream) {
        Slot slot = new Slot(source, stream.subscription());
        slot.release();
        Optional<Slot.State> state = slot.state();
        return state.orElseThrow(() ->
                        PgtandemException.blocked(slot.problem(state, Lsn.ZERO).orElseThrow()))
                .confirmed();
    }

    private PgConnection connect() {
        try {
            return scope.open(endpoint, "pgtandem stream");
        } catch (DatabaseException failure) {
            throw Failures.causedBy(PgtandemException.Kind.REFUSED, Failures.unreachable(endpoint, failure), failure);
        }
    }

    private void check() {
        try (Scope checking = scope.child()) {
            CheckReport report = new StreamPreflight(endpoint, name, options).run(checking);
            Preflight.refuse(report.obstacles());
            report.warnings().forEach(warning -> LOG.warn("{}", warning.message()));
        }
    }

    private StoredStream create(PgConnection source) {
        SubscriptionSettings wanted = SubscriptionSettings.of(options.source());
        SubscriptionSettings settings = wanted.capturesDdl() && (options.temporary() || !DdlCapture.isAllowed(source))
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
        try (PgConnection source = PgConnection.open(endpoint, "pgtandem stream")) {
            StreamStore store = new StreamStore(source);
            if (options.temporary()) {
                // Since our connection closed, another process may be sweeping it away.
                store.leaderLock(name).takeSoon();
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
        } catch (RuntimeException | Error failure) {
            return Optional.of(Failures.failed("stream", failure));
        }
    }
}
