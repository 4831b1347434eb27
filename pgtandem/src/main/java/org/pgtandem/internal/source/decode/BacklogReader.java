package org.pgtandem.internal.source.decode;

import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.FutureTask;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.util.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads a backlog in slices through the SQL decoding function. The replication protocol makes the source do two system
 * calls for each change, which cost more than the decoding does; the function avoids them.
 *
 * <p>Each call of the function decodes from the slot's {@code restart_lsn}, so the function is used only while that LSN
 * is near. It only peeks: the slot is advanced once the consumer has confirmed a slice.
 *
 * <p>The function holds its whole result on the source, in temporary files. The size cannot be predicted, since
 * compressed values are expanded. So it is called only under a {@code temp_file_limit} of at most the size of the
 * slice's WAL, or 64 MB if that is more. A slice that exceeds the limit is read through the protocol, as is every
 * backlog if our role cannot have such a limit.
 *
 * <p>The function also returns nothing until it has finished. So the first part of the slice, its head, is read
 * concurrently from a {@link SlotCopy} on a second connection, and is applied meanwhile. A helper thread waits for the
 * function's result and discards the messages that the head has already delivered ({@link SliceOverlap}). The first
 * connection belongs to the helper thread until then. Everything else runs on the slot reader's thread.
 */
final class BacklogReader {
    private static final Logger LOG = LoggerFactory.getLogger(BacklogReader.class);
    private static final long SMALLEST_BACKLOG_BYTES = 16 << 20;
    private static final long SLICE_BYTES = 1 << 30;
    private static final long MIN_TEMP_FILE_LIMIT_BYTES = 64 << 20;

    /** The SQLSTATEs for exceeding {@code temp_file_limit} and for a full disk. */
    private static final String[] OUT_OF_SPACE_STATES = {"53400", "53100"};

    /**
     * The largest part of a slice that is read as its head. The head ends when the function returns, and here at the
     * latest, so that it contains no message which the function's result lacks.
     */
    private static final double MAX_HEAD_FRACTION = 0.5;

    /**
     * By major version, the first minor release in which advancing a slot preserves the catalog rows that open
     * transactions still need.
     */
    private static final Map<Integer, Integer> FIRST_SAFE_MINOR = Map.of(14, 18, 15, 13, 16, 9, 17, 5);

    private record BacklogState(
            Lsn end,
            Instant time,
            long temporaryLimitBytes,
            long rereadBytes,
            long freeSlots,
            boolean awaitsStandbys) {}

    private final PgConnection connection;
    private final @Nullable Supplier<PgConnection> connectForHead;
    private final Scope scope;
    private final PgoutputOptions pgoutputOptions;
    private final String slot;
    private final Decoder decoder;
    private final ChangeQueue queue;
    private final BooleanSupplier binary;

    /**
     * Creates a reader for the slot that the options name.
     *
     * @param connectForHead opens a second replication connection; null if slices are to be read without a head
     * @param binary whether the consumer can currently take values in binary form, which both servers handle faster
     */
    BacklogReader(
            Scope scope,
            PgConnection connection,
            @Nullable Supplier<PgConnection> connectForHead,
            PgoutputOptions pgoutputOptions,
            Decoder decoder,
            ChangeQueue queue,
            BooleanSupplier binary) {
        this.binary = binary;
        this.scope = scope;
        this.connection = connection;
        this.connectForHead = connectForHead;
        this.pgoutputOptions = pgoutputOptions;
        this.slot = Sql.literal(pgoutputOptions.name());
        this.decoder = decoder;
        this.queue = queue;
    }

    /**
     * Reads slices for as long as that is faster than the replication protocol. Returns the position reached, which the
     * consumer has confirmed.
     */
    Lsn read(Lsn start) {
        // Version 13 cannot stream a transaction in progress, and would hold a large one on disk twice.
        if (connection.major() < 14
                || connection.queryLong("SELECT current_setting('server_version_num')::int % 100")
                        < FIRST_SAFE_MINOR.getOrDefault(connection.major(), 0)) {
            return start;
        }
        Lsn position = start;
        for (BacklogState state = readState(position); shouldReadSlice(state, position); state = readState(position)) {
            long sliceBytes = sliceBytes(state, position);
            if (!limitTemporarySpace(sliceBytes, state.temporaryLimitBytes())) {
                break;
            }
            advanceSlot(position);
            if (!readSlice(position, new Lsn(position.value() + sliceBytes), state)) {
                break;
            }
            queue.awaitConfirmed();
            position = queue.confirmed();
            advanceSlot(position);
        }
        if (position.isAfter(start)) {
            // Advancing again moves restart_lsn, which moves only on a pass over WAL that was already confirmed.
            advanceSlot(position);
        }
        return position;
    }

    private static long sliceBytes(BacklogState state, Lsn position) {
        return Math.min(SLICE_BYTES, state.end().value() - position.value());
    }

    private static boolean shouldReadSlice(BacklogState state, Lsn position) {
        long slice = sliceBytes(state, position);
        // The decoded form of ordinary changes takes between half of their WAL's size and all of it.
        boolean mayFit = state.temporaryLimitBytes() < 0 || state.temporaryLimitBytes() >= slice / 2;
        return slice >= SMALLEST_BACKLOG_BYTES && state.rereadBytes() <= slice && mayFit;
    }

    /**
     * Sets {@code temp_file_limit} for a slice, unless the configured limit is lower. Returns whether a low enough
     * limit is now in force.
     */
    private boolean limitTemporarySpace(long sliceBytes, long configuredBytes) {
        long allowed = Math.max(MIN_TEMP_FILE_LIMIT_BYTES, sliceBytes);
        boolean isLowEnough = configuredBytes >= 0 && configuredBytes <= allowed;
        try {
            connection.execute("SET temp_file_limit = " + (isLowEnough ? configuredBytes : allowed) / 1024);
            return true;
        } catch (DatabaseException failure) {
            if (!failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)) {
                throw failure;
            }
            LOG.debug("our role may not set temp_file_limit", failure);
            return isLowEnough;
        }
    }

    private BacklogState readState(Lsn position) {
        return connection
                .queryUnprepared(
                        "SELECT pg_current_wal_flush_lsn(), (extract(epoch FROM now()) * 1000)::int8, (SELECT reset_val::int8 * 1024 FROM pg_settings WHERE name = 'temp_file_limit'), ("
                                + Sql.literal(position.toString())
                                + " - restart_lsn)::int8, current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots), coalesce(current_setting('synchronized_standby_slots', true), '') <> '' FROM pg_replication_slots WHERE slot_name = "
                                + slot,
                        row -> new BacklogState(
                                Lsn.parse(row.text(1)),
                                Instant.ofEpochMilli(row.number(2)),
                                row.number(3),
                                row.number(4),
                                row.number(5),
                                row.flag(6)))
                .stream()
                .findFirst()
                .orElseThrow(() -> Failures.transientFailure("the slot is gone"));
    }

    private void advanceSlot(Lsn position) {
        connection.execute(
                "SELECT pg_replication_slot_advance(" + slot + ", " + Sql.literal(position.toString()) + ")");
    }

    /**
     * Reads one slice into the queue. Returns false if nothing was read, because the slice does not fit into its
     * temporary space.
     */
    private boolean readSlice(Lsn start, Lsn end, BacklogState state) {
        boolean inBinary = binary.getAsBoolean();
        queue.setBacklog(true);
        decoder.switchMode(Decoder.ReadMode.SLICE);
        FutureTask<Optional<PeekQuery>> whole = new FutureTask<>(() -> peek(end, inBinary));
        // A head needs a slot, and the last free slot is left to others. There is also no head under
        // synchronized_standby_slots, because the source would let the copy of our slot run ahead of its standbys.
        boolean read = (state.freeSlots() > 1 && !state.awaitsStandbys() && readWithHead(start, end, inBinary, whole))
                || readWithoutHead(whole);
        decoder.switchMode(Decoder.ReadMode.LIVE);
        queue.setBacklog(false);
        if (read) {
            decoder.advance(end, end.equals(state.end()) ? state.time() : Instant.EPOCH);
        }
        return read;
    }

    private boolean readWithoutHead(FutureTask<Optional<PeekQuery>> whole) {
        whole.run();
        Optional<PeekQuery> peek = Waits.result(whole);
        peek.ifPresent(this::decode);
        return peek.isPresent();
    }

    /**
     * Reads a slice's head from a copy of the slot, and the rest from the function's result. If that result does not
     * fit into its temporary space, the head continues to the end of the slice. Returns false, having read nothing, if
     * no copy of the slot is available.
     */
    private boolean readWithHead(Lsn start, Lsn end, boolean inBinary, FutureTask<Optional<PeekQuery>> whole) {
        if (connectForHead == null) {
            return false;
        }
        SliceOverlap overlap = new SliceOverlap();
        FutureTask<Optional<PeekQuery>> rest = new FutureTask<>(() -> {
            whole.run();
            Optional<PeekQuery> peek = Waits.result(whole);
            peek.ifPresent(fitting -> overlap.discardHead(fitting::read));
            return peek;
        });
        try (PgConnection second = connectForHead.get()) {
            Optional<SlotCopy> head = copySlot(second);
            if (head.isEmpty()) {
                return false;
            }
            scope.spawn("peek", rest);
            long headEnd = start.value() + (long) ((end.value() - start.value()) * MAX_HEAD_FRACTION);
            head.get()
                    .read(
                            start,
                            end,
                            inBinary,
                            reached -> (reached < headEnd && !whole.isDone())
                                    || awaitResult(whole).isEmpty(),
                            (lsn, message) -> {
                                overlap.addToHead(message);
                                decoder.accept(lsn, message);
                            });
            overlap.end();
        }
        queue.deliver(false);
        Waits.result(rest).ifPresent(this::decode);
        return true;
    }

    private Optional<SlotCopy> copySlot(PgConnection second) {
        try {
            return Optional.of(new SlotCopy(second, pgoutputOptions, pgoutputOptions.name() + "_head_" + second.pid()));
        } catch (DatabaseException refused) {
            LOG.debug("could not copy the slot", refused);
            return Optional.empty();
        }
    }

    /** Waits for the function's result. Before waiting, it delivers what has been read so far to the consumer. */
    private Optional<PeekQuery> awaitResult(FutureTask<Optional<PeekQuery>> whole) {
        if (!whole.isDone()) {
            queue.deliver(false);
        }
        return Waits.result(whole);
    }

    /**
     * Calls the decoding function. Returns empty if the result does not fit, in which case the source has freed the
     * space again.
     */
    private Optional<PeekQuery> peek(Lsn end, boolean inBinary) {
        try {
            return Optional.of(new PeekQuery(connection, pgoutputOptions, pgoutputOptions.name(), end, inBinary));
        } catch (DatabaseException failure) {
            if (!failure.hasState(OUT_OF_SPACE_STATES)) {
                throw failure;
            }
            LOG.debug("the slice does not fit into its temporary space", failure);
            return Optional.empty();
        }
    }

    private void decode(PeekQuery peek) {
        peek.read(message -> {
            decoder.accept(peek.lsn(), message);
            return true;
        });
    }
}
