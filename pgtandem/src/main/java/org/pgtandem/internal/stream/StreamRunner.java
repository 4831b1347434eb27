package org.pgtandem.internal.stream;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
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
import org.pgtandem.internal.runtime.SupervisedJob;
import org.pgtandem.internal.runtime.Supervisor;
import org.pgtandem.internal.source.Slot;
import org.pgtandem.internal.source.SlotContinuity;
import org.pgtandem.internal.source.SourceCleanup;
import org.pgtandem.internal.source.SourceOptions;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.source.decode.SlotReader;
import org.pgtandem.internal.source.store.SourceFormat;
import org.pgtandem.internal.source.store.StoredStream;
import org.pgtandem.internal.source.store.StreamFormat;
import org.pgtandem.internal.source.store.StreamStore;
import org.pgtandem.internal.stream.destination.Destination;
import org.pgtandem.internal.util.RandomIds;
import org.pgtandem.model.Activity;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.OutputPlugin;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/**
 * The {@code stream} command. It takes the leader lock, starts the plugin, creates the stream if necessary, and runs
 * the {@link StreamLoop}.
 *
 * <p>It runs as the job of a {@link Supervisor}, whose single thread makes all calls to the plugin. {@link #close} asks
 * the loop to flush and end at the next commit, and the supervisor cancels a loop that cannot. Afterwards, without
 * further interruption, the plugin is closed and a temporary stream is removed.
 */
public final class StreamRunner implements SupervisedJob, AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(StreamRunner.class);
    private static final Supervisor.Policy POLICY =
            new Supervisor.Policy("stream", "another process has this stream", Duration.ofSeconds(3), Level.WARN);

    private final Endpoint endpoint;
    private final String name;
    private final @Nullable Path pgBin;
    private final StreamOptions options;
    private final Destination destination;
    private final PluginInvoker invoker;
    private final Supervisor supervisor;
    private final Scope scope;
    private volatile @Nullable StreamLoop loop;
    private boolean pluginStarted;
    /** The number of this start of the stream, or zero until it is known. */
    private long startNumber;

    public StreamRunner(
            Endpoint endpoint, String name, @Nullable Path pgBin, StreamOptions options, OutputPlugin plugin) {
        this.pgBin = pgBin;
        this.endpoint = endpoint;
        this.name = options.temporary() ? name + " (temporary " + RandomIds.next() + ")" : name;
        this.options = options;
        this.destination = Destination.of(options, plugin);
        this.invoker = new PluginInvoker(destination);
        this.supervisor = new Supervisor(POLICY, invoker.counters(), this);
        this.scope = supervisor.scope();
    }

    /** Returns the stream's name on the source. For a temporary stream, that is the given name with a random suffix. */
    public String name() {
        return name;
    }

    public Activity activity() {
        return invoker.counters();
    }

    public void start() {
        supervisor.start();
    }

    public void join() throws InterruptedException {
        supervisor.join();
    }

    @Override
    public void close() {
        supervisor.close();
    }

    @Override
    public boolean canStopGracefully() {
        StreamLoop running = loop;
        return running != null && running.canStopInGoodOrder();
    }

    @Override
    public PgtandemException toException(Throwable failure) {
        return failure instanceof PluginFailure ofPlugin
                ? ofPlugin.toPgtandemException()
                : Failures.wrap("stream", failure);
    }

    /**
     * Closes the plugin while the leader lock is still held, so that no waiting process starts while the plugin is
     * open.
     */
    @Override
    public void beforeRelease() {
        if (pluginStarted) {
            invoker.close();
        }
    }

    @Override
    public void afterRelease(Optional<PgtandemException> failure) {
        if (options.temporary() ? pluginStarted : startNumber > 0 && failure.isPresent()) {
            removeOrSaveError(failure);
        }
    }

    @Override
    public void run() {
        PgConnection first = connect();
        // Migrate the stored formats before taking the lock. Otherwise a stream that starts now would mistake us for a
        // process of the earlier release.
        SourceFormat.migrate(first);
        StreamFormat.FORMAT.exists(first);
        PgConnection source = supervisor.awaitLeadership(
                first,
                () -> scope.open(endpoint, "pgtandem stream"),
                connection -> new StreamStore(connection).leaderLock(name));
        StreamStore store = new StreamStore(source);
        StreamCommands.removeAbandonedTemporaryStreams(source);
        Optional<StoredStream> found = store.find(name);
        found.ifPresentOrElse(stream -> StreamPreflight.requireSameOptions(stream, options), this::runPreflight);
        pluginStarted = true;
        Optional<String> stored = invoker.start(new StreamContext(
                name,
                found.map(StoredStream::id),
                source.queryString("SELECT current_database()::text"),
                found.filter(StoredStream::isRunning).isEmpty(),
                options.pluginOptions(),
                destination.output()));
        Optional<PluginInvoker.ResumePoint> position =
                stored.map(token -> found.flatMap(stream -> PluginInvoker.parseToken(token, stream.id()))
                        .orElseThrow(this::positionOfAnotherStream));
        StoredStream stream = found.orElseGet(() -> create(source));

        MaskStore.add(source, stream.id(), options.masks());
        startNumber = stream.startCount() + 1;
        SourceOptions storedOptions = stream.sourceOptions();
        DdlCapture capture = new DdlCapture(source, stream);
        if (capture.mustStopCapturing()) {
            capture.stopCapturing();
            storedOptions = storedOptions.withTriggersIf(false);
        }
        store.recordStart(stream.id(), storedOptions.updatedBy(options.source()));
        SourceCleanup.terminateSessions(source, stream.id());
        runLoop(
                source,
                position,
                stored.flatMap(PositionToken::parse)
                        .map(PositionToken::partialSnapshot)
                        .orElse(true));
    }

    /**
     * Sets the stream up if necessary, and runs its loop.
     *
     * @param mayHoldUnflushed whether the output may still hold events from after its last flush
     */
    private void runLoop(PgConnection source, Optional<PluginInvoker.ResumePoint> stored, boolean mayHoldUnflushed) {
        StreamStore store = new StreamStore(source);
        StoredStream recorded = store.find(name).orElseThrow();
        Watchdog watchdog = new Watchdog(recorded);
        watchdog.start(scope, endpoint);
        try (Scope first = scope.child()) {
            SlotReader reader = SlotReader.forOutput(first, endpoint, recorded);
            PluginInvoker.ResumePoint start = recorded.isRunning()
                    ? stored.orElseGet(() -> PluginInvoker.ResumePoint.startingAt(slotPosition(source, recorded)))
                    : PluginInvoker.ResumePoint.startingAt(setUp(first, source, recorded, reader));
            ControlConnection control = new ControlConnection(
                    supervisor, endpoint, source, store.find(name).orElseThrow());
            StreamLoop newLoop = new StreamLoop(
                    supervisor,
                    control,
                    invoker,
                    watchdog,
                    new StreamLoop.Parameters(start, options, mayHoldUnflushed && recorded.snapshotBegun()));
            loop = newLoop;
            LOG.info("streaming from {}, from {}", endpoint, start.position());
            if (options.temporary()) {
                newLoop.runTemporary(first, reader);
            } else {
                first.cancel();
                newLoop.run();
            }
        }
    }

    private Lsn setUp(Scope first, PgConnection source, StoredStream recorded, SlotReader reader) {
        StreamSetup setup = new StreamSetup(source, endpoint, pgBin, recorded, options.allowsClearDdl());
        for (int attempt = 1; ; attempt++) {
            try (PgConnection underSnapshot = first.open(endpoint, CommandContext.snapshotSessionName(recorded.id()))) {
                Optional<Lsn> start = setup.run(reader.connection(), underSnapshot, invoker, attempt);
                if (start.isPresent()) {
                    return start.get();
                }
            }
        }
    }

    private static Lsn slotPosition(PgConnection source, StoredStream stream) {
        Slot slot = new Slot(source, stream);
        slot.terminateHolders();
        Optional<Slot.State> state = slot.state();
        return state.orElseThrow(() -> PgtandemException.blocked(
                        SlotContinuity.gapInSlot(stream, state, Lsn.ZERO).orElseThrow()))
                .confirmed();
    }

    private PgConnection connect() {
        try {
            return scope.open(endpoint, "pgtandem stream");
        } catch (DatabaseException failure) {
            throw Failures.causedBy(PgtandemException.Kind.REFUSED, Failures.unreachable(endpoint, failure), failure);
        }
    }

    private void runPreflight() {
        try (Scope checking = scope.child()) {
            CheckReport report = new StreamPreflight(endpoint, name, options).run(checking);
            Preflight.refuseIfAny(report.obstacles());
            report.warnings().forEach(warning -> LOG.warn("{}", warning.message()));
        }
    }

    private StoredStream create(PgConnection source) {
        SourceOptions wanted = SourceOptions.of(options.source());
        SourceOptions settings =
                wanted.withTriggersIf(wanted.capturesDdl() && !options.temporary() && DdlCapture.isAllowed(source));
        // A later start may omit the masks, so the stream must never exist without them.
        return new StreamStore(source)
                .create(
                        name,
                        settings,
                        options.snapshot(),
                        options.temporary(),
                        id -> MaskStore.add(source, id, options.masks()));
    }

    private PgtandemException positionOfAnotherStream() {
        return PgtandemException.refused(
                "the output has a position that does not belong to stream " + Sql.literal(name) + " on this source",
                "It was written by another stream, or by one that has been dropped. Resuming from it would leave a gap.",
                "Check --source and --name, or start with an empty output.");
    }

    private void removeOrSaveError(Optional<PgtandemException> failure) {
        try (PgConnection source = PgConnection.open(endpoint, "pgtandem stream")) {
            StreamStore store = new StreamStore(source);
            if (options.temporary()) {
                // Our connection has closed, so another process may be removing the stream as abandoned.
                store.leaderLock(name).tryAcquireWithRetries();
                store.find(name).ifPresent(stream -> StreamCommands.remove(source, stream));
            } else if (!supervisor.isStopping()) {
                failure.ifPresent(cause -> store.saveError(name, startNumber, cause.problem()));
            }
        }
    }
}
