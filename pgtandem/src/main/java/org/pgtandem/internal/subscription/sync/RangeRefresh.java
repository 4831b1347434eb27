package org.pgtandem.internal.subscription.sync;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.CopyWriter;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.storage.UserEventTriggers;
import org.pgtandem.internal.source.decode.Tuple;
import org.pgtandem.internal.subscription.apply.BufferedChanges;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.write.CopyText;

/**
 * Updates the ranges that were copied under earlier snapshots, so that they match the current snapshot.
 *
 * <p>A row that has not changed since is the same under every snapshot, and lies in the same range. The buffered
 * changes contain the key of every other row. So the rows with those keys are deleted and copied again, after which the
 * table is exactly as the current snapshot sees it. Both steps are idempotent, so another crash does no harm.
 */
final class RangeRefresh {
    private static final int KEYS_AT_ONCE = 5000;

    private final String id;
    private final StoredTable table;
    private final Table source;
    private final TargetName destination;
    private final Snapshot snapshot;
    private final List<Column> key;
    private final String keyTable;

    RangeRefresh(String id, StoredTable table, Table source, TargetName destination, Snapshot snapshot) {
        this.id = id;
        this.table = table;
        this.source = source;
        this.destination = destination;
        this.snapshot = snapshot;
        this.key = source.columns().stream()
                .filter(column -> source.key().contains(column.name()))
                .toList();
        this.keyTable = "pgtandem." + Sql.identifier("touched_" + id + "_" + table.oid());
    }

    /**
     * Deletes the changed rows. Call this inside a transaction, before more ranges are loaded, because two versions of
     * a row could violate a unique index.
     */
    void deleteChangedRows(PgConnection target) {
        collectAndDelete(target);
        UserEventTriggers.executeWithoutFiring(target, "DROP TABLE " + keyTable);
    }

    /**
     * Replaces the changed rows with the snapshot's versions. Call this inside a transaction, after all ranges are
     * loaded.
     */
    void recopyChangedRows(CopyWorker worker, RowCopier copier) {
        PgConnection target = worker.target();
        collectAndDelete(target);
        String columns =
                key.stream().map(column -> Sql.identifier(column.name())).collect(joining(", "));
        String encoded = key.stream()
                .map(column -> "encode(convert_to(format('%s', " + Sql.identifier(column.name())
                        + "), getdatabaseencoding()), 'hex')")
                .collect(joining(", "));
        target.execute("DECLARE touched CURSOR FOR SELECT " + encoded + " FROM (SELECT DISTINCT " + columns + " FROM "
                + keyTable + ") distinct_keys");
        for (List<String> keyValues = fetch(target); !keyValues.isEmpty(); keyValues = fetch(target)) {
            copier.copy(worker, sourceCondition(keyValues), destination, false);
        }
        UserEventTriggers.executeWithoutFiring(target, "CLOSE touched; DROP TABLE " + keyTable);
    }

    private void collectAndDelete(PgConnection target) {
        List<String> names = key.stream().map(Column::name).toList();
        UserEventTriggers.executeWithoutFiring(
                target,
                "CREATE UNLOGGED TABLE " + keyTable + " AS SELECT " + Sql.identifiers(names) + " FROM "
                        + destination.sql() + " WITH NO DATA");
        int[] keyIndexes = table.layout().identifyingIndexes();
        List<Tuple> pendingKeys = new ArrayList<>();
        AtomicLong weight = new AtomicLong();
        new BufferedChanges(target, id).forEachSeenBy(snapshot, table, change -> {
            pendingKeys.add(change.keyTuple());
            Tuple after = change.after();
            if (change.before() != null && after != null) {
                pendingKeys.add(after.withUnchangedFrom(change.keyTuple(), keyIndexes));
            }
            if (weight.addAndGet(change.weight()) > 2 << 20) {
                store(target, pendingKeys, keyIndexes);
                weight.set(0);
            }
        });
        store(target, pendingKeys, keyIndexes);
        String match = key.stream()
                .map(column ->
                        column.matches("t." + Sql.identifier(column.name()), "k." + Sql.identifier(column.name())))
                .collect(joining(" AND "));
        target.execute("ANALYZE " + keyTable + "; DELETE FROM "
                + TargetTables.find(target, destination).orElseThrow().fromItem() + " t USING " + keyTable + " k WHERE "
                + match);
    }

    private void store(PgConnection target, List<Tuple> tuples, int[] keyIndexes) {
        CopyWriter output =
                new CopyWriter(target, "COPY " + keyTable + " FROM STDIN (" + CopyText.options(target) + ")");
        tuples.forEach(tuple -> CopyText.writeRow(output, tuple, keyIndexes));
        output.finish();
        tuples.clear();
    }

    /** Fetches the next keys, each formatted as a row of a VALUES list. */
    private List<String> fetch(PgConnection target) {
        return target.queryUnprepared(
                "FETCH " + KEYS_AT_ONCE + " FROM touched",
                row -> IntStream.rangeClosed(1, key.size())
                        .mapToObj(column -> Sql.literal(row.text(column)))
                        .collect(joining(", ", "(", ")")));
    }

    private String sourceCondition(List<String> values) {
        String match = IntStream.range(0, key.size())
                .mapToObj(index -> {
                    Column column = key.get(index);
                    String text = "convert_from(decode(pgtandem_keys.column" + (index + 1)
                            + ", 'hex'), getdatabaseencoding())";
                    return column.matches(
                            source.name().sql() + "." + Sql.identifier(column.name()),
                            column.fromText(text, column.bareType()));
                })
                .collect(joining(" AND "));
        return "EXISTS (SELECT FROM (VALUES " + String.join(", ", values) + ") pgtandem_keys WHERE " + match + ")";
    }
}
