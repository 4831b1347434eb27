package org.pgtandem.internal.target.store;

import java.util.Collection;
import java.util.List;
import java.util.function.Consumer;
import org.pgtandem.internal.pg.PgConnection;

/**
 * Stores the buffered changes of tables that are being copied, as numbered blocks in {@code pgtandem.kept}. Only the
 * applier adds blocks.
 */
public final class BufferStore {
    private static final String OF_TABLE = " WHERE subscription = ? AND source_oid = ?::oid";

    private final PgConnection target;
    private final String id;

    BufferStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    public void append(long oid, byte[] block) {
        target.update(
                "INSERT INTO pgtandem.kept (subscription, source_oid, changes) VALUES (?, ?::oid, ?)", id, oid, block);
    }

    /**
     * Returns the number of the last committed block of any of these tables, or 0. The blocks up to that number contain
     * only whole transactions.
     */
    public long lastBlockNumber(Collection<Long> oids) {
        return target.queryLong(
                "SELECT max((SELECT max(number) FROM pgtandem.kept WHERE subscription = ? AND source_oid = wanted)) FROM unnest(?::oid[]) wanted",
                id,
                oids);
    }

    /**
     * Passes a table's blocks up to the number {@code last} to the consumer, oldest first, with only a few in memory at
     * a time. Returns their total size in bytes.
     */
    public long read(long oid, long last, Consumer<byte[]> consumer) {
        long bytes = 0;
        long after = 0;
        while (true) {
            // The sizes are read first, so that many small blocks can share a round trip while a large block is fetched
            // alone.
            List<Long> numbers = target.queryLongs(
                    "SELECT number FROM (SELECT number, sum(size) OVER (ORDER BY number) - size AS before FROM (SELECT number, octet_length(changes) AS size FROM pgtandem.kept"
                            + OF_TABLE
                            + " AND number > ? AND number <= ? ORDER BY number LIMIT 500) sizes) totals WHERE before < 2000000 ORDER BY number",
                    id,
                    oid,
                    after,
                    last);
            if (numbers.isEmpty()) {
                return bytes;
            }
            after = numbers.get(numbers.size() - 1);
            for (byte[] block : target.query(
                    "SELECT changes FROM pgtandem.kept" + OF_TABLE + " AND number BETWEEN ? AND ? ORDER BY number",
                    row -> row.bytes(1),
                    id,
                    oid,
                    numbers.get(0),
                    after)) {
                consumer.accept(block);
                bytes += block.length;
            }
        }
    }

    public void discard(long oid, long last) {
        target.update("DELETE FROM pgtandem.kept" + OF_TABLE + " AND number <= ?", id, oid, last);
    }
}
