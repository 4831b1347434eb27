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
 * Makes a target table equal to a copy's snapshot by replacing only the rows that differ. The rest of the life cycle
 * is a resync's, so the applier stays away from the table meanwhile, and its later changes are kept.
 */
public final class RowRepair {
    /** The places of this many rows take 8 MB. Beyond it, copying the whole table is about as cheap. */
    public static final int MOST_ROWS = 1_000_000;

    private static final int ROWS_AT_ONCE = 5000;

    private final CopyWorker worker;
    private final AgreedDefinitions definitions;
    private final RowCopier pump;

    RowRepair(CopyWorker worker, AgreedDefinitions definitions, RowCopier pump) {
        this.worker = worker;
        this.definitions = definitions;
        this.pump = pump;
    }

    /**
     * Call inside the target's transaction, with the source's connection at the snapshot.
     *
     * @return how many rows were copied; empty if too many differ, and the table must be emptied and loaded
     */
    OptionalLong run() {
        // Rows are deleted by their places, which another writer could give to other rows. Readers go on.
        worker.target().execute("LOCK TABLE " + definitions.target().rows() + " IN SHARE ROW EXCLUSIVE MODE");
        PlannerCalls.requireNone(worker.target(), definitions.target());
        DifferingRows differingRows = new DifferingRows(
                new BothSides<>(worker.source(), worker.target()),
                new HashedRows(
                        new BothSides<>(definitions.source(), definitions.target()),
                        definitions.mapping(),
                        definitions.condition()));
        Optional<long[]> wanted = deleteWrongRows(differingRows);
        differingRows.finish();
        return wanted.isPresent() ? OptionalLong.of(copy(wanted.get())) : OptionalLong.empty();
    }

    /** All go before any is inserted, so no unique index can object. Returns where the source has the right rows. */
    private Optional<long[]> deleteWrongRows(DifferingRows differingRows) {
        LongStream.Builder wanted = LongStream.builder();
        List<RowLocation> wrong = new ArrayList<>();
        int count = 0;
        for (Optional<DifferingRows.Mismatch> next = differingRows.next();
                next.isPresent();
                next = differingRows.next()) {
            if (++count > MOST_ROWS) {
                return Optional.empty();
            }
            next.get().source().ifPresent(location -> wanted.add(location.slot()));
            next.get().target().ifPresent(wrong::add);
            if (wrong.size() == ROWS_AT_ONCE) {
                delete(wrong);
            }
        }
        delete(wrong);
        return Optional.of(wanted.build().toArray());
    }

    private void delete(List<RowLocation> places) {
        Table table = definitions.target();
        TableOwnerSandbox.execute(
                worker.target(),
                table,
                from -> "DELETE FROM " + from.rows() + " WHERE " + RowLocation.condition(places));
        places.clear();
    }

    private long copy(long[] slots) {
        Arrays.sort(slots);
        long copied = 0;
        for (int start = 0; start < slots.length; start += ROWS_AT_ONCE) {
            List<RowLocation> places = Arrays.stream(slots, start, Math.min(slots.length, start + ROWS_AT_ONCE))
                    .mapToObj(slot -> new RowLocation(definitions.source().oid(), slot))
                    .toList();
            copied += pump.copy(
                    worker, RowLocation.condition(places), definitions.mapping().targetName(), false);
        }
        return copied;
    }
}
