package org.pgtandem.decode;

import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.Database;

/** Turns the packets of one replication connection into calls on a {@link ChangeHandler}. */
public final class Decoder implements AutoCloseable {
    private final ChangeHandler handler;
    private final Supplier<Database> source;
    private final Map<Integer, RelationMessage> relations = new HashMap<>();
    private final Map<Integer, Spool> inProgress = new HashMap<>();
    private @Nullable Spool receiving;
    private boolean inTransaction;

    /** @param source an ordinary connection, asked for only when a large transaction has subtransactions */
    public Decoder(ChangeHandler handler, Supplier<Database> source) {
        this.handler = handler;
        this.source = source;
    }

    /** Whether the handler has seen a transaction begin, and not yet commit. */
    public boolean inTransaction() {
        return inTransaction;
    }

    public void accept(byte[] packet) {
        if (Packets.isKeepalive(packet)) {
            if (!inTransaction) {
                handler.advance(Packets.keepalivePosition(packet), Packets.keepaliveTime(packet));
            }
            return;
        }
        byte type = Packets.type(packet);
        if (receiving != null && type != 'E') {
            spool(receiving, type, packet);
        } else {
            dispatch(new Message(type, packet, Packets.BODY, packet.length));
        }
    }

    @Override
    public void close() {
        inProgress.values().forEach(Spool::close);
    }

    private void dispatch(Message message) {
        switch (message.type()) {
            case 'B' -> begin(message.body());
            case 'C' -> commit(message.body());
            case 'I', 'U', 'D' ->
                handler.row(requireNonNull(relations.get(message.body().getInt())), message);
            case 'T' -> truncate(message.body());
            case 'R' -> relations.put(message.body().getInt(), RelationMessage.read(message));
            case 'S' -> receiving = inProgress.computeIfAbsent(message.body().getInt(), Spool::new);
            case 'E' -> receiving = null;
            case 'c' -> commitStreamed(message.body());
            case 'A' -> abortStreamed(message.body());
            case 'O', 'Y' -> {
                // Origins and the names of types say nothing that we need.
            }
            default -> throw new IllegalStateException("unknown message in the stream: " + (char) message.type());
        }
    }

    private static void spool(Spool spool, byte type, byte[] packet) {
        if (type != 'O' && type != 'Y') {
            spool.append(
                    ByteBuffer.wrap(packet).getInt(Packets.BODY),
                    new Message(type, packet, Packets.BODY + Integer.BYTES, packet.length));
        }
    }

    private void begin(ByteBuffer body) {
        Lsn commit = new Lsn(body.getLong());
        body.getLong(); // the time, which comes again with the commit
        inTransaction = true;
        handler.begin(body.getInt(), commit);
    }

    private void commit(ByteBuffer body) {
        body.get(); // unused flags
        body.getLong(); // where the commit record begins
        inTransaction = false;
        handler.commit(new Lsn(body.getLong()), Packets.time(body.getLong()));
    }

    private void truncate(ByteBuffer body) {
        int count = body.getInt();
        body.get(); // CASCADE has been expanded already, and sequences are carried by value
        handler.truncate(IntStream.range(0, count)
                .mapToObj(unused -> Integer.toUnsignedLong(body.getInt()))
                .toList());
    }

    private void commitStreamed(ByteBuffer body) {
        int xid = body.getInt();
        try (Spool spool = requireNonNull(inProgress.remove(xid), "the commit of a transaction that was never sent")) {
            spool.dropRolledBack(source);
            inTransaction = true;
            handler.begin(xid, new Lsn(body.getLong(body.position() + 1)));
            spool.replay(this::dispatch);
            commit(body);
        }
    }

    private void abortStreamed(ByteBuffer body) {
        int xid = body.getInt();
        int subtransaction = body.getInt();
        Spool spool = inProgress.get(xid);
        if (spool == null) {
            return;
        }
        if (subtransaction == xid) {
            inProgress.remove(xid);
            spool.close();
        } else {
            spool.rollBack(subtransaction);
        }
    }
}
