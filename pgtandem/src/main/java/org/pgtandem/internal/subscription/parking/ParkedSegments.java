package org.pgtandem.internal.subscription.parking;

import static java.util.Objects.requireNonNull;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.zip.InflaterInputStream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.source.decode.Decoder;
import org.pgtandem.internal.source.decode.Message;
import org.pgtandem.internal.target.store.ParkStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.model.PgtandemException;

/**
 * Reads the segments that a {@link ParkWriter} has stored, in order. Only a few chunks and one message are in memory at
 * a time.
 */
final class ParkedSegments {
    private static final int BUFFER_BYTES = 1 << 14;

    /** The chunks of the segment at the current offset. */
    private final class Segment extends InputStream {
        private ByteBuffer bytes = ByteBuffer.allocate(0);
        private @Nullable Lsn end;

        @Override
        public int read() {
            return fill() ? Byte.toUnsignedInt(bytes.get()) : -1;
        }

        @Override
        public int read(byte[] into, int start, int length) {
            if (!fill()) {
                return -1;
            }
            int part = Math.min(length, bytes.remaining());
            bytes.get(into, start, part);
            return part;
        }

        private boolean fill() {
            if (!bytes.hasRemaining() && end == null) {
                ParkStore.Chunk chunk = nextChunk();
                bytes = ByteBuffer.wrap(chunk.bytes());
                end = chunk.segmentEnd();
            }
            return bytes.hasRemaining();
        }
    }

    private final ParkStore store;
    private final StoredSubscription subscription;
    private final Deque<ParkStore.Chunk> fetched = new ArrayDeque<>();
    private long offset;

    ParkedSegments(ParkStore store, StoredSubscription subscription, long offset) {
        this.store = store;
        this.subscription = subscription;
        this.offset = offset;
    }

    /** Returns the byte offset at which the next segment begins. */
    long offset() {
        return offset;
    }

    /** Passes the next segment's messages to the decoder, and returns the position at the segment's end. */
    Lsn readNext(Decoder decoder) {
        Segment segment = new Segment();
        try (DataInputStream input =
                new DataInputStream(new BufferedInputStream(new InflaterInputStream(segment), BUFFER_BYTES))) {
            byte[] length = new byte[Integer.BYTES];
            while (input.readNBytes(length, 0, length.length) > 0) {
                byte[] message = new byte[Message.intAt(length, 0)];
                input.readFully(message);
                decoder.accept(0, Message.at(message, 0));
            }
        } catch (IOException damaged) {
            throw new PgtandemException(PgtandemException.Kind.BLOCKED, ParkStore.missingChunks(subscription), damaged);
        }
        return requireNonNull(segment.end);
    }

    private ParkStore.Chunk nextChunk() {
        if (fetched.isEmpty()) {
            fetched.addAll(store.read(offset));
        }
        ParkStore.Chunk chunk = fetched.poll();
        if (chunk == null || chunk.offset() != offset) {
            throw PgtandemException.blocked(ParkStore.missingChunks(subscription));
        }
        offset += chunk.bytes().length;
        return chunk;
    }
}
