package org.pgtandem.internal.target.write;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.Tuple;

/**
 * Collapses a series of changes to one table into its net effect: rows to delete, rows to update and rows to insert, in
 * that order.
 *
 * <p>Each row is tracked through the series by its current key, and remembers the key that it has on the target. So a
 * key that changes, or is freed and used again, needs no special case. In a keyless table the whole row is the key, and
 * identical rows are interchangeable.
 *
 * <p>Collapsing must not hide a conflict, so two more things are recorded. The first is the temporary keys, which a row
 * acquired and released within the series. The target must not have those keys. The second is whether a deleted row was
 * updated first, in which case the target must have that row.
 */
final class NetChanges {
    /** The net change to one row. */
    static final class NetRow {
        /** A tuple with the key that the row has on the target, or null if the row is new. */
        final @Nullable Tuple origin;

        /** The row's final values, or null if the row is deleted. */
        @Nullable
        Tuple values;

        /** In a keyless table, the next row with the same values. */
        private @Nullable NetRow nextDuplicate;

        /** Whether the row got its current key from an update within the series. */
        private boolean keyWasUpdated;

        private NetRow(@Nullable Tuple origin) {
            this.origin = origin;
        }
    }

    private final class Key {
        private final Tuple tuple;
        private final int hash;

        Key(Tuple tuple) {
            this.tuple = tuple;
            this.hash = tuple.hash(keyIndexes);
        }

        @Override
        public boolean equals(@Nullable Object other) {
            if (!(other instanceof Key key)) {
                return false;
            }
            for (int index : keyIndexes) {
                if (!tuple.sameValue(key.tuple, index)) {
                    return false;
                }
            }
            return true;
        }

        @Override
        public int hashCode() {
            return hash;
        }
    }

    private final int[] keyIndexes;
    private final int[] writtenIndexes;
    private final List<NetRow> rows;
    private final Map<Key, NetRow> byCurrentKey;
    private final List<Key> releasedKeys = new ArrayList<>();
    private boolean changesKeys;
    private boolean deletesUpdatedRows;

    NetChanges(int[] keyIndexes, int[] writtenIndexes, List<RowChange> changes) {
        this.keyIndexes = keyIndexes;
        this.writtenIndexes = writtenIndexes;
        this.rows = new ArrayList<>(changes.size());
        boolean onlyInserts = changes.stream().allMatch(RowChange::isInsert);
        this.byCurrentKey = new HashMap<>(onlyInserts ? 1 : changes.size() * 4 / 3 + 1);
        for (RowChange change : changes) {
            if (onlyInserts) {
                newRow(null).values = change.after();
            } else {
                merge(change);
            }
        }
    }

    /** Returns the rows that exist on the target and are deleted or updated. */
    List<NetRow> existing() {
        return rows.stream().filter(row -> row.origin != null).toList();
    }

    /** Returns whether any update changes a key. */
    boolean changesKeys() {
        return changesKeys;
    }

    boolean deletesUpdatedRows() {
        return deletesUpdatedRows;
    }

    /**
     * Returns a tuple for each temporary key. A key that some row has at the end is omitted, because the target's
     * unique index checks it.
     */
    List<Tuple> temporaryKeys() {
        return releasedKeys.stream()
                .filter(key -> !byCurrentKey.containsKey(key))
                .map(key -> key.tuple)
                .toList();
    }

    List<Tuple> inserted() {
        return rows.stream()
                .filter(row -> row.origin == null && row.values != null)
                .map(row -> requireNonNull(row.values))
                .toList();
    }

    private void merge(RowChange change) {
        Key oldKey = new Key(change.keyTuple());
        NetRow row = change.isInsert() ? newRow(null) : take(oldKey);
        Tuple after = change.after();
        if (after == null) {
            deletesUpdatedRows |= row.origin != null && row.values != null;
            releaseKey(row, oldKey);
            row.values = null;
            return;
        }
        // An unchanged TOAST value is taken from the old key if it is part of the key, and otherwise from an earlier
        // change, if there is one.
        after = after.withUnchangedFrom(change.keyTuple(), keyIndexes);
        row.values = row.values == null ? after : after.withUnchangedFrom(row.values, writtenIndexes);
        Key newKey = change.before() == null ? oldKey : new Key(row.values);
        if (change.before() != null && !newKey.equals(oldKey)) {
            changesKeys = true;
            releaseKey(row, oldKey);
            row.keyWasUpdated = true;
        }
        row.nextDuplicate = byCurrentKey.put(newKey, row);
    }

    private void releaseKey(NetRow row, Key key) {
        if (row.origin == null || row.keyWasUpdated) {
            releasedKeys.add(key);
        }
    }

    private NetRow take(Key key) {
        NetRow row = byCurrentKey.remove(key);
        if (row == null) {
            return newRow(key.tuple);
        }
        if (row.nextDuplicate != null) {
            byCurrentKey.put(key, row.nextDuplicate);
        }
        return row;
    }

    private NetRow newRow(@Nullable Tuple origin) {
        NetRow row = new NetRow(origin);
        rows.add(row);
        return row;
    }
}
