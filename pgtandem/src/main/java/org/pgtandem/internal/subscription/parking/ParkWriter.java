package org.pgtandem.internal.subscription.parking;

import static java.util.Objects.requireNonNull;

import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.temporal.ChronoField;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import java.util.zip.Deflater;
import java.util.zip.DeflaterOutputStream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.source.decode.ChangeHandler;
import org.pgtandem.internal.source.decode.ChangeQueue;
import org.pgtandem.internal.source.decode.Decoder;
import org.pgtandem.internal.source.decode.Message;
import org.pgtandem.internal.source.decode.RelationMessage;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.Truncate;
import org.pgtandem.internal.target.store.ParkStore;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.util.Deadline;

/**
 * Consumes the stream instead of the applier, and stores it in the {@link ParkStore}. A position is confirmed only
 * after the commit that stores it has reached the target's disk. An instance is for one thread.
 *
 * <p>A segment is one zlib stream of pgoutput messages, each preceded by its length. It contains only committed
 * transactions, in pgoutput's non-streaming form, and has each table's relation message before that table's first
 * change. So each segment can be read on its own.
 */
public final class ParkWriter implements ChangeHandler, AutoCloseable {
    /**
     * The size of a segment before compression. Segments are small, because a retry reads the applied part of a segment
     * again.
     */
    private static final int SEGMENT_BYTES = 4 << 20;

    private static final int CHUNK_BYTES = 256 << 10;
    private static final long STORE_MILLIS = 500;
    private static final long TICK_MILLIS = 100;

    /**
     * Splits a segment's bytes into chunks. A full chunk is sent only when more bytes follow, because the last chunk
     * must be marked as the segment's end.
     */
    private final class Chunks extends OutputStream {
        private final ByteBuffer chunk = ByteBuffer.allocate(CHUNK_BYTES);

        @Override
        public void write(int value) {
            write(new byte[] {(byte) value}, 0, 1);
        }

        @Override
        public void write(byte[] bytes, int start, int length) {
            for (int done = 0; done < length; ) {
                if (!chunk.hasRemaining()) {
                    send(null);
                }
                int part = Math.min(length - done, chunk.remaining());
                chunk.put(bytes, start + done, part);
                done += part;
            }
        }

        void send(@Nullable Lsn segmentEnd) {
            requireRoomUpTo(offset + chunk.position());
            if (offset == stored.endOffset()) {
                target.execute("BEGIN");
            }
            store.append(
                    stored, new ParkStore.Chunk(offset, segmentEnd, Arrays.copyOf(chunk.array(), chunk.position())));
            offset += chunk.position();
            chunk.clear();
            faults.accept(FaultPoint.PARKED_CHUNK_WRITTEN);
        }
    }

    private final PgConnection target;
    private final ParkStore store;
    private final long limitBytes;
    private final Consumer<FaultPoint> faults;
    private final ChangeQueue queue;
    private final Deflater deflater = new Deflater(Deflater.BEST_SPEED);
    private final Chunks chunks = new Chunks();
    private final DeflaterOutputStream compressed = new DeflaterOutputStream(chunks, deflater, 1 << 16);
    private final DataOutputStream output = new DataOutputStream(new BufferedOutputStream(compressed, 1 << 16));
    private final Map<Long, RelationMessage> writtenRelations = new HashMap<>();

    private ParkStore.State stored;
    private Deadline nextStore = Deadline.afterMillis(STORE_MILLIS);
    private long offset;
    private long segmentBytes;
    private Lsn reached;
    private Instant reachedTime;

    /** The commit LSN of the current source transaction, or null between transactions. */
    private @Nullable Lsn commit;

    /**
     * @param initialState the state that {@link ParkStore#beginEpoch} returned
     * @param limitBytes the most bytes that may be parked, including an unfinished segment; zero for no limit
     */
    public ParkWriter(
            PgConnection target,
            String id,
            ParkStore.State initialState,
            long limitBytes,
            Consumer<FaultPoint> faults) {
        this.limitBytes = limitBytes;
        this.target = target;
        this.store = new SubscriptionState(target, id).parked();
        this.faults = faults;
        this.queue = new ChangeQueue(initialState.lsn(), Lsn.GREATEST);
        this.stored = initialState;
        this.offset = initialState.endOffset();
        this.reached = initialState.lsn();
        this.reachedTime = initialState.sourceTime();
    }

    /** Returns the queue to which the slot's reader must deliver. */
    public ChangeQueue queue() {
        return queue;
    }

    /** Processes one delivery, waiting briefly if there is none. Returns whether the parked position has advanced. */
    public boolean parkNext() {
        Lsn before = stored.lsn();
        ChangeQueue.Delivery delivery = queue.take(TICK_MILLIS);
        delivery.calls().forEach(call -> call.accept(this));
        if (commit == null && (delivery.urgent() || isStoreDue())) {
            store();
        }
        return stored.lsn().isAfter(before);
    }

    @Override
    public void begin(int xid, Lsn commit, Instant time) {
        this.commit = commit;
        write(
                'B',
                ByteBuffer.allocate(20)
                        .putLong(commit.value())
                        .putLong(micros(time))
                        .putInt(xid));
    }

    @Override
    public void beginEarly(int xid) {
        throw new IllegalStateException("only committed transactions are parked");
    }

    @Override
    public void withdraw() {
        throw new IllegalStateException("only committed transactions are parked");
    }

    @Override
    public void row(RelationMessage relation, RowChange change) {
        writeRelation(relation);
        write(change.message());
    }

    @Override
    public void truncate(Truncate truncate) {
        truncate.tables().forEach(this::writeRelation);
        int count = truncate.tables().size();
        ByteBuffer body = ByteBuffer.allocate(5 + count * Integer.BYTES)
                .putInt(count)
                .put((byte) ((truncate.cascades() ? 1 : 0) | (truncate.restartsIdentity() ? 2 : 0)));
        truncate.oids().forEach(oid -> body.putInt(oid.intValue()));
        write('T', body);
    }

    @Override
    public void commit(Lsn end, Instant time) {
        write(
                'C',
                ByteBuffer.allocate(25)
                        .put((byte) 0)
                        .putLong(requireNonNull(commit).value())
                        .putLong(end.value())
                        .putLong(micros(time)));
        commit = null;
        advance(end, time);
        if (isStoreDue()) {
            store();
        }
    }

    @Override
    public void advance(Lsn position, Instant time) {
        if (position.isAfter(reached)) {
            reached = position;
            reachedTime = time.isAfter(reachedTime) ? time : reachedTime;
        }
    }

    /** Frees the compressor. An uncommitted segment is rolled back when the connection closes. */
    @Override
    public void close() {
        deflater.end();
    }

    /**
     * Throws if parking up to this offset would exceed the limit. The target is queried only when the limit seems to be
     * reached, to see whether applied segments have been deleted meanwhile.
     */
    private void requireRoomUpTo(long end) {
        if (limitBytes > 0
                && end - stored.firstOffset() > limitBytes
                && end - store.state().firstOffset() > limitBytes) {
            throw new ParkingFullException();
        }
    }

    private boolean isStoreDue() {
        return segmentBytes >= SEGMENT_BYTES || nextStore.hasPassed();
    }

    private void store() {
        if (!reached.isAfter(stored.lsn())) {
            return;
        }
        boolean hasSegment = segmentBytes > 0;
        if (hasSegment) {
            endSegment();
        }
        stored = store.store(stored.epoch(), reached, reachedTime, offset);
        if (hasSegment) {
            target.execute("COMMIT");
            faults.accept(FaultPoint.PARKED_SEGMENT_COMMITTED);
        }
        nextStore = Deadline.afterMillis(STORE_MILLIS);
        queue.confirm(reached);
    }

    private void endSegment() {
        try {
            output.flush();
            compressed.finish();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        chunks.send(reached);
        deflater.reset();
        writtenRelations.clear();
        segmentBytes = 0;
    }

    /** Converts a commit time with full microsecond precision, because the time also serves to identify the commit. */
    private static long micros(Instant time) {
        return Decoder.micros(time) + time.getLong(ChronoField.MICRO_OF_SECOND) % 1000;
    }

    @SuppressWarnings("ReferenceEquality") // The decoder passes the same object until the source sends a new one.
    private void writeRelation(RelationMessage relation) {
        if (writtenRelations.put(relation.oid(), relation) != relation) {
            write(relation.message());
        }
    }

    private void write(char type, ByteBuffer body) {
        write(new Message((byte) type, body.array(), body.arrayOffset(), body.position()));
    }

    private void write(Message message) {
        try {
            output.writeInt(1 + message.length());
            output.write(message.type());
            output.write(message.bytes(), message.start(), message.length());
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        segmentBytes += 1 + message.length();
    }
}
