package org.pgtandem.copy;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.LongStream;
import org.pgtandem.batch.TableCode;
import org.pgtandem.catalog.PlannerCalls;
import org.pgtandem.catalog.Table;
import org.pgtandem.compare.HashedRows;
import org.pgtandem.compare.Mismatches;
import org.pgtandem.compare.Place;
import org.pgtandem.connect.Both;

/**
 * Makes a target table equal to a copy's snapshot by replacing only the rows that differ. The rest of the life cycle
 * is a resync's, so the applier stays away from the table meanwhile, and its later changes are kept.
 */
public final class Mend {
    /** The places of this many rows take 8 MB. Beyond it, copying the whole table is about as cheap. */
    public static final int MOST_ROWS = 1_000_000;

    private static final int ROWS_AT_ONCE = 5000;

    private final Worker worker;
    private final Definitions definitions;
    private final RowPump pump;

    Mend(Worker worker, Definitions definitions, RowPump pump) {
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
        Mismatches mismatches = new Mismatches(
                new Both<>(worker.source(), worker.target()),
                new HashedRows(
                        new Both<>(definitions.source(), definitions.target()),
                        definitions.layout(),
                        definitions.condition()));
        Optional<long[]> wanted = deleteWrongRows(mismatches);
        mismatches.finish();
        return wanted.isPresent() ? OptionalLong.of(copy(wanted.get())) : OptionalLong.empty();
    }

    /** All go before any is inserted, so no unique index can object. Returns where the source has the right rows. */
    private Optional<long[]> deleteWrongRows(Mismatches mismatches) {
        LongStream.Builder wanted = LongStream.builder();
        List<Place> wrong = new ArrayList<>();
        int count = 0;
        for (Optional<Mismatches.Mismatch> next = mismatches.next(); next.isPresent(); next = mismatches.next()) {
            if (++count > MOST_ROWS) {
                return Optional.empty();
            }
            next.get().source().ifPresent(place -> wanted.add(place.slot()));
            next.get().target().ifPresent(wrong::add);
            if (wrong.size() == ROWS_AT_ONCE) {
                delete(wrong);
            }
        }
        delete(wrong);
        return Optional.of(wanted.build().toArray());
    }

    private void delete(List<Place> places) {
        Table table = definitions.target();
        TableCode.execute(worker.target(), table, "DELETE FROM " + table.rows() + " WHERE " + Place.condition(places));
        places.clear();
    }

    private long copy(long[] slots) {
        Arrays.sort(slots);
        long copied = 0;
        for (int start = 0; start < slots.length; start += ROWS_AT_ONCE) {
            List<Place> places = Arrays.stream(slots, start, Math.min(slots.length, start + ROWS_AT_ONCE))
                    .mapToObj(slot -> new Place(definitions.source().oid(), slot))
                    .toList();
            copied += pump.copy(
                    worker, Place.condition(places), definitions.target().name(), false);
        }
        return copied;
    }
}
