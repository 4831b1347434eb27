package org.pgtandem.internal.target.compare;

import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HexFormat;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.model.Difference;

/**
 * Iterates over the rows in which the source's and the target's table differ, in no useful order.
 *
 * <p>A first pass over each side assigns the rows to buckets by the hashes of their keys, and sums the row hashes in
 * each bucket. A second pass sorts the rows of the unequal buckets by hash on the server. The two sorted lists are
 * fetched and merged in pieces, so this class needs constant memory. Both connections must stay in transactions that
 * see the same rows throughout.
 */
public final class DifferingRows {
    /** One differing row. A missing row has no location on the target, and an extra row has none on the source. */
    public record Mismatch(Difference.Kind kind, Optional<RowLocation> source, Optional<RowLocation> target) {}

    private record Hashed(long keyHash, long rowHash, RowLocation location) {}

    private static final int BUCKETS = 1 << 14;
    private static final int FETCH_SIZE = 5000;

    /** A server-side cursor over one side's sorted rows. */
    private static final class Cursor {
        private final PgConnection connection;
        private final Queue<Hashed> fetched = new ArrayDeque<>();
        private boolean exhausted;

        Cursor(PgConnection connection, String query) {
            this.connection = connection;
            connection.execute("DECLARE pgtandem_hashes NO SCROLL CURSOR FOR " + query);
            fetch();
        }

        @Nullable
        Hashed peek() {
            if (fetched.isEmpty() && !exhausted) {
                fetch();
            }
            return fetched.peek();
        }

        Optional<RowLocation> take() {
            return Optional.of(fetched.remove().location());
        }

        private void fetch() {
            fetched.addAll(connection.queryUnprepared(
                    "FETCH " + FETCH_SIZE + " FROM pgtandem_hashes",
                    row -> new Hashed(row.number(1), row.number(2), RowLocation.read(row, 3))));
            exhausted = fetched.size() < FETCH_SIZE;
        }
    }

    private final Cursor source;
    private final Cursor target;

    public DifferingRows(BothSides<PgConnection> sides, HashedRows rows) {
        String bucket = "(" + rows.keyHash() + " & " + (BUCKETS - 1) + ")::int";
        String unequal = "get_bit(decode('" + unequalBuckets(sides, rows, bucket) + "', 'hex'), " + bucket + ") = 1";
        BothSides<Cursor> cursors = BothSides.queryBoth(
                sides,
                connection -> new Cursor(
                        connection,
                        "SELECT " + rows.keyHash() + ", " + rows.rowHash() + ", tableoid, ctid"
                                + rows.fromClause(connection, unequal) + " ORDER BY 1, 2"));
        this.source = cursors.source();
        this.target = cursors.target();
    }

    /** Returns the next differing row, or nothing when there are no more. */
    public Optional<Mismatch> next() {
        while (true) {
            Hashed original = source.peek();
            Hashed copy = target.peek();
            if (original == null && copy == null) {
                return Optional.empty();
            }
            if (original == null || (copy != null && copy.keyHash() < original.keyHash())) {
                return Optional.of(new Mismatch(Difference.Kind.EXTRA, Optional.empty(), target.take()));
            }
            if (copy == null || original.keyHash() < copy.keyHash()) {
                return Optional.of(new Mismatch(Difference.Kind.MISSING, source.take(), Optional.empty()));
            }
            Mismatch ofSameKey = new Mismatch(Difference.Kind.CHANGED, source.take(), target.take());
            if (original.rowHash() != copy.rowHash()) {
                return Optional.of(ofSameKey);
            }
        }
    }

    /** Closes the cursors. Call it before the same transactions compare another table. */
    public void finish() {
        Stream.of(source, target).forEach(cursor -> cursor.connection.execute("CLOSE pgtandem_hashes"));
    }

    /** Returns a bitmap, in hex, in which the bit of each unequal bucket is set. */
    private static String unequalBuckets(BothSides<PgConnection> sides, HashedRows rows, String bucket) {
        BothSides<HashedRows.Sum[]> sums = BothSides.queryBoth(sides, connection -> {
            HashedRows.Sum[] buckets = new HashedRows.Sum[BUCKETS];
            Arrays.fill(buckets, HashedRows.Sum.ZERO);
            // OFFSET 0 stops the planner from estimating as many buckets as there are keys, which would make it sort
            // the rows.
            connection
                    .queryUnprepared(
                            "SELECT bucket, count(*), sum(hash)::text FROM (SELECT " + bucket + ", " + rows.rowHash()
                                    + rows.fromClause(connection, "true")
                                    + " OFFSET 0) hashed (bucket, hash) GROUP BY 1",
                            row -> Map.entry((int) row.number(1), HashedRows.Sum.read(row, 2)))
                    .forEach(entry -> buckets[entry.getKey()] = entry.getValue());
            return buckets;
        });
        BitSet unequal = new BitSet(BUCKETS);
        for (int index = 0; index < BUCKETS; index++) {
            unequal.set(index, !sums.source()[index].equals(sums.target()[index]));
        }
        return HexFormat.of().formatHex(Arrays.copyOf(unequal.toByteArray(), BUCKETS / Byte.SIZE));
    }
}
