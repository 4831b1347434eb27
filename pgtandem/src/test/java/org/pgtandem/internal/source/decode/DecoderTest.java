package org.pgtandem.internal.source.decode;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;

/** Orders of messages that a real source sends only with luck in its timing. */
class DecoderTest {
    private static final int TABLE = 16_384;
    private static final int EARLY = 100;
    private static final int OTHER = 200;
    private static final int SAVEPOINT = 201;

    private final List<String> describedAs = new ArrayList<>();

    /** With no event triggers, the DDL between the two descriptions is not in the stream. */
    @Test
    void aDescriptionFromARolledBackSavepointDoesNotOutliveOneThatWasPassedOnEarly() {
        Supplier<PgConnection> noSource = () -> {
            throw new AssertionError("the rollback was announced");
        };
        try (Decoder decoder = new Decoder(new Names(), noSource, Lsn.ZERO, false, Lsn.ZERO)) {
            send(decoder, 'S', body().putInt(EARLY));
            send(decoder, 'E', body());
            describeInPiece(decoder, OTHER, SAVEPOINT, "old");
            send(decoder, 'A', body().putInt(OTHER).putInt(SAVEPOINT));
            describeInPiece(decoder, EARLY, EARLY, "new");
            send(decoder, 'c', body().putInt(EARLY).put((byte) 0).putLong(1).putLong(2));
            send(decoder, 'c', body().putInt(OTHER).put((byte) 0).putLong(2).putLong(3));
            send(decoder, 'B', body().putLong(3));
            send(decoder, 'I', body().putInt(TABLE).put((byte) 'N'));
        }
        assertThat(describedAs).containsExactly("public.new");
    }

    private static void describeInPiece(Decoder decoder, int xid, int subtransaction, String name) {
        send(decoder, 'S', body().putInt(xid));
        send(
                decoder,
                'R',
                body().putInt(subtransaction).putInt(TABLE).put(("public\0" + name + "\0d").getBytes(UTF_8)));
        send(decoder, 'E', body());
    }

    /** The fields that are not filled in are zero. */
    private static ByteBuffer body() {
        return ByteBuffer.allocate(64);
    }

    private static void send(Decoder decoder, char type, ByteBuffer body) {
        byte[] bytes = new byte[body.capacity()];
        body.get(0, bytes);
        decoder.accept(0, new Message((byte) type, bytes, 0, bytes.length));
    }

    private final class Names implements ChangeHandler {
        @Override
        public void row(RelationMessage relation, RowChange change) {
            describedAs.add(relation.decode().name().toString());
        }

        @Override
        public void begin(int xid, Lsn commit, Instant time) {}

        @Override
        public void beginEarly(int xid) {}

        @Override
        public void withdraw() {}

        @Override
        public void truncate(Truncate truncate) {}

        @Override
        public void commit(Lsn end, Instant time) {}

        @Override
        public void advance(Lsn position, Instant time) {}
    }
}
