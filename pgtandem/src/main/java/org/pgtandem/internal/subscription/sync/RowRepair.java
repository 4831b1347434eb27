package org.pgtandem.internal.subscription.sync;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.LongStream;
import org.pgtandem.internal.pg.catalog.PlannerCalls;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.target.compare.DifferingRows;
import org.pgtandem.internal.target.compare.HashedRows;
import org.pgtandem.internal.target.compare.RowLocation;
import org.pgtandem.internal.target.write.TableOwnerSandbox;

/**
 * Makes a target table equal to a copy's snapshot by replacing only the rows that differ. The table passes through the
 * same states as in a resync, so the applier does not write to it meanwhile, and buffers its later changes.
 */
public final class RowRepair {
    /**
     * The most rows that are repaired one by one. Their ctids take 8 MB, and with more rows, copying the whole table is
     * about as cheap.
     */
    public static final int MAX_ROWS = 1_000_000;

    private static final int ROWS_AT_ONCE = 5000;

    private final CopyWorker worker;
    private final AgreedDefinitions definitions;
    private final RowCopier copier;

    RowRepair(CopyWorker worker, AgreedDefinitions definitions, RowCopier copier) {
        this.worker = worker;
        this.definitions = definitions;
        this.copier = copier;
    }

    /**
     * Repairs the table. Call this inside the target's transaction, while the source connection is at the snapshot.
     *
     * @return how many rows were copied; empty if too many differ, so that the table must be emptied and loaded
     */
    OptionalLong run() {
        // Rows are deleted by ctid, and another writer could reuse a ctid for a different row. This lock does not block
        // readers.
        worker.target().execute("LOCK TABLE " + definitions.target().fromItem() + " IN SHARE ROW EXCLUSIVE MODE");
        PlannerCalls.requireSafeToQuery(worker.target(), definitions.target());
        DifferingRows differingRows = new DifferingRows(
                new BothSides<>(worker.source(), worker.target()),
                new HashedRows(
                        new BothSides<>(definitions.source(), definitions.target()),
                        definitions.mapping(),
                        definitions.condition()));
        Optional<long[]> sourceCtids = deleteWrongRows(differingRows);
        differingRows.finish();
        return sourceCtids.isPresent() ? OptionalLong.of(copy(sourceCtids.get())) : OptionalLong.empty();
    }

    /**
     * Deletes the rows that differ, and returns the ctids of the correct rows on the source, or empty if too many
     * differ. All rows are deleted before any is inserted, so no unique index can be violated.
     */
    private Optional<long[]> deleteWrongRows(DifferingRows differingRows) {
        LongStream.Builder sourceCtids = LongStream.builder();
        List<RowLocation> wrong = new ArrayList<>();
        int count = 0;
        for (Optional<DifferingRows.Mismatch> next = differingRows.next();
                next.isPresent();
                next = differingRows.next()) {
            if (++count > MAX_ROWS) {
                return Optional.empty();
            }
            next.get().source().ifPresent(location -> sourceCtids.add(location.packedCtid()));
            next.get().target().ifPresent(wrong::add);
            if (wrong.size() == ROWS_AT_ONCE) {
                delete(wrong);
            }
        }
        delete(wrong);
        return Optional.of(sourceCtids.build().toArray());
    }

    private void delete(List<RowLocation> locations) {
        Table table = definitions.target();
        definitions.ownValues().save(RowLocation.condition(locations));
        TableOwnerSandbox.execute(
                worker.target(),
                table,
                from -> "DELETE FROM " + from.fromItem() + " WHERE " + RowLocation.condition(locations));
        locations.clear();
    }

    private long copy(long[] ctids) {
        Arrays.sort(ctids);
        long copied = 0;
        for (int start = 0; start < ctids.length; start += ROWS_AT_ONCE) {
            List<RowLocation> locations = Arrays.stream(ctids, start, Math.min(ctids.length, start + ROWS_AT_ONCE))
                    .mapToObj(ctid -> new RowLocation(definitions.source().oid(), ctid))
                    .toList();
            copied += copier.copy(
                    worker,
                    RowLocation.condition(locations),
                    definitions.mapping().targetName(),
                    false);
        }
        return copied;
    }
}
