package org.pgtandem.apply;

import java.io.ByteArrayOutputStream;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.pgtandem.decode.Message;
import org.pgtandem.decode.RelationMessage;
import org.pgtandem.state.KeptStore;

/** Puts aside, in the applier's transaction, the changes to tables that are being copied. */
final class Keeper {
    static final byte TRUNCATE = 'T';

    private static final int BLOCK_BYTES = 512 << 10;

    /** Begins with a description of the table, so that it can be read without the blocks before it. */
    private static final class Block {
        final ByteArrayOutputStream frames = new ByteArrayOutputStream();

        @Nullable
        RelationMessage described;
    }

    private final KeptStore store;
    private final Map<Long, Block> blocks = new HashMap<>();

    Keeper(KeptStore store) {
        this.store = store;
    }

    void keepRow(int xid, RelationMessage relation, Message row) {
        Block block = blocks.computeIfAbsent(relation.oid(), unused -> new Block());
        if (!relation.equals(block.described)) {
            relation.message().writeFrame(xid, block.frames);
            block.described = relation;
        }
        row.writeFrame(xid, block.frames);
        if (block.frames.size() >= BLOCK_BYTES) {
            flush();
        }
    }

    void keepTruncate(int xid, long oid) {
        new Message(TRUNCATE, new byte[0], 0, 0)
                .writeFrame(xid, blocks.computeIfAbsent(oid, unused -> new Block()).frames);
    }

    void forget(long oid) {
        blocks.remove(oid);
    }

    void flush() {
        blocks.forEach((oid, block) -> store.append(oid, block.frames.toByteArray()));
        blocks.clear();
    }
}
