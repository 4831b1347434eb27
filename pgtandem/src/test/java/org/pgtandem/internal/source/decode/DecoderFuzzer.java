package org.pgtandem.internal.source.decode;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.api.FuzzedDataProvider;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;

/**
 * Writes a history of small and streamed transactions as pgoutput would, and requires the decoder to give back just what
 * committed. Then it damages the messages, and requires an error or values that lie within their message.
 */
public final class DecoderFuzzer {
    private static final int TABLE = 16_384;
    private static final int MOST_STEPS = 30;

    private final FuzzedDataProvider data;
    private final List<byte[]> messages = new ArrayList<>();
    private final List<String> committed = new ArrayList<>();
    private final Map<Integer, List<String>> inProgress = new TreeMap<>();
    private int nextXid;
    private long position = 1;

    private DecoderFuzzer(FuzzedDataProvider data) {
        this.data = data;
        this.nextXid = data.consumeInt();
    }

    public static void fuzzerTestOneInput(FuzzedDataProvider data) {
        DecoderFuzzer history = new DecoderFuzzer(data);
        for (int step = data.consumeInt(1, MOST_STEPS); step > 0; step--) {
            history.step();
        }
        assertThat(history.decode()).isEqualTo(history.committed);
        history.damage();
        try {
            history.decode();
        } catch (RuntimeException refused) {
            // The stream ends with an error, which is all that can be asked.
        }
    }

    private void step() {
        int step = data.consumeInt(0, inProgress.isEmpty() ? 1 : 5);
        int xid = step < 2 ? nextXid++ : data.pickValue(inProgress.keySet());
        switch (step) {
            case 0 -> {
                send('B', buffer().putLong(++position).putLong(0).putInt(xid));
                List<String> changes = changes(OptionalInt.empty());
                commit('C', buffer(), xid, changes);
            }
            case 1, 2 ->
                inProgress.computeIfAbsent(xid, unused -> new ArrayList<>()).addAll(piece(xid, xid));
            case 3 -> {
                int subtransaction = xid + data.consumeInt(MOST_STEPS, Integer.MAX_VALUE);
                piece(xid, subtransaction);
                send('A', buffer().putInt(xid).putInt(subtransaction));
            }
            case 4 -> {
                inProgress.remove(xid);
                send('A', buffer().putInt(xid).putInt(xid));
            }
            default -> {
                position++;
                commit('c', buffer().putInt(xid), xid, inProgress.remove(xid));
            }
        }
    }

    private List<String> piece(int xid, int subtransaction) {
        send('S', buffer().putInt(xid).put((byte) 0));
        List<String> changes = changes(OptionalInt.of(subtransaction));
        send('E', buffer());
        return changes;
    }

    private void commit(char type, ByteBuffer head, int xid, List<String> changes) {
        send(type, head.put((byte) 0).putLong(position).putLong(++position).putLong(0));
        committed.add(xid + ": " + changes);
    }

    private List<String> changes(OptionalInt xid) {
        int columns = data.consumeInt(0, 4);
        ByteBuffer relation = about(xid).put("public\0t\0d".getBytes(UTF_8)).putShort((short) columns);
        for (int column = 0; column < columns; column++) {
            relation.put(("\1c" + column + "\0").getBytes(UTF_8)).putInt(25).putInt(-1);
        }
        send('R', relation);
        List<String> changes = new ArrayList<>();
        for (int left = data.consumeInt(0, 3); left > 0; left--) {
            String form = data.pickValue(List.of("IN", "UN", "UKN", "UON", "DK", "DO"));
            ByteBuffer body = about(xid);
            String before = form.matches(".[KO].?") ? tuple(body.put((byte) form.charAt(1)), columns) : "none";
            String after = form.endsWith("N") ? tuple(body.put((byte) 'N'), columns) : "none";
            send(form.charAt(0), body);
            changes.add(form.charAt(0) + " of " + columns + " columns from " + before + " to " + after);
        }
        return changes;
    }

    private String tuple(ByteBuffer body, int columns) {
        List<String> values = new ArrayList<>();
        body.putShort((short) columns);
        for (int column = 0; column < columns; column++) {
            char kind = data.pickValue(new char[] {'n', 'u', 't', 'b'});
            body.put((byte) kind);
            if (kind == 'n' || kind == 'u') {
                values.add(String.valueOf(kind));
            } else {
                byte[] value = data.consumeBytes(data.consumeInt(0, 20));
                body.putInt(value.length).put(value);
                values.add(HexFormat.of().formatHex(value));
            }
        }
        return values.toString();
    }

    private static ByteBuffer about(OptionalInt xid) {
        ByteBuffer body = buffer();
        xid.ifPresent(body::putInt);
        return body.putInt(TABLE);
    }

    private static ByteBuffer buffer() {
        return ByteBuffer.allocate(256).position(1);
    }

    private void send(char type, ByteBuffer message) {
        byte[] bytes = new byte[message.position()];
        message.put(0, (byte) type).get(0, bytes);
        messages.add(bytes);
    }

    private void damage() {
        while (data.remainingBytes() > 0) {
            int index = data.consumeInt(0, messages.size() - 1);
            byte[] message = messages.get(index);
            int offset = data.consumeInt(0, message.length - 1);
            message[offset] = data.consumeByte();
            if (data.consumeBoolean()) {
                messages.set(index, Arrays.copyOf(message, offset + 1));
            }
        }
    }

    private List<String> decode() {
        Transcript transcript = new Transcript();
        Supplier<PgConnection> noSource = () -> {
            throw new IllegalStateException("no subtransaction is in doubt");
        };
        try (Decoder decoder = new Decoder(transcript, noSource, Lsn.ZERO, false, Lsn.ZERO)) {
            messages.forEach(message -> decoder.accept(0, Message.at(message, 0)));
        }
        return transcript.transactions;
    }

    private static final class Transcript implements ChangeHandler {
        private final List<String> transactions = new ArrayList<>();
        private final List<String> changes = new ArrayList<>();
        private int xid;

        @Override
        public void begin(int xid, Lsn commit, Instant time) {
            beginEarly(xid);
        }

        @Override
        public void beginEarly(int xid) {
            this.xid = xid;
        }

        @Override
        public void withdraw() {
            changes.clear();
        }

        @Override
        public void row(RelationMessage relation, RowChange change) {
            changes.add((char) change.message().type() + " of "
                    + relation.decode().fields().size() + " columns from " + describe(change.before()) + " to "
                    + describe(change.after()));
        }

        @Override
        public void truncate(Truncate truncate) {
            changes.add("truncate " + truncate.oids());
        }

        @Override
        public void commit(Lsn end, Instant time) {
            transactions.add(xid + ": " + changes);
            changes.clear();
        }

        @Override
        public void advance(Lsn position, Instant time) {}

        private static String describe(Tuple tuple) {
            return tuple == null
                    ? "none"
                    : IntStream.range(0, tuple.size())
                            .mapToObj(column -> describe(tuple, column))
                            .toList()
                            .toString();
        }

        private static String describe(Tuple tuple, int column) {
            if (tuple.isNull(column) || tuple.isUnchanged(column)) {
                return tuple.isNull(column) ? "n" : "u";
            }
            assertThat(tuple.length(column)).isBetween(0, tuple.bytes().length - tuple.offset(column));
            return HexFormat.of()
                    .formatHex(tuple.bytes(), tuple.offset(column), tuple.offset(column) + tuple.length(column));
        }
    }
}
