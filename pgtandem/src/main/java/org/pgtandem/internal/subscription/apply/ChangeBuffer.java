package org.pgtandem.internal.subscription.apply;

import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.source.decode.Frames;
import org.pgtandem.internal.source.decode.Message;
import org.pgtandem.internal.source.decode.RelationMessage;

/** Buffers, in the applier's transaction, the changes to tables that are being copied. */
final class ChangeBuffer {
    static final byte TRUNCATE = 'T';

    private static final int BLOCK_BYTES = 512 << 10;

    /**
     * The buffered changes to one table that are stored together. A block includes the table's relation message, so it
     * can be read without the earlier blocks.
     */
    private static final class Block {
        final Frames frames = new Frames();

        @Nullable
        RelationMessage lastRelation;
    }

    private final Consumer<WriterJob> sender;
    private final Map<Long, Block> blocks = new HashMap<>();

    ChangeBuffer(Consumer<WriterJob> sender) {
        this.sender = sender;
    }

    void addRow(int xid, RelationMessage relation, Message row) {
        Block block = blocks.computeIfAbsent(relation.oid(), unused -> new Block());
        if (!relation.equals(block.lastRelation)) {
            block.frames.add(xid, relation.message());
            block.lastRelation = relation;
        }
        block.frames.add(xid, row);
        if (block.frames.size() >= BLOCK_BYTES) {
            flush();
        }
    }

    void addTruncate(int xid, long oid) {
        blocks.computeIfAbsent(oid, unused -> new Block()).frames.add(xid, new Message(TRUNCATE, new byte[0], 0, 0));
    }

    void discard(long oid) {
        blocks.remove(oid);
    }

    void flush() {
        if (!blocks.isEmpty()) {
            Map<Long, Frames> taken = new HashMap<>();
            blocks.forEach((oid, block) -> taken.put(oid, block.frames));
            blocks.clear();
            sender.accept(new WriterJob.Buffer(taken));
        }
    }
}
