package org.pgtandem.internal.target.write;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.source.decode.Tuple;

/**
 * Writes the new rows of one table. A few rows go as an INSERT in the pipeline with the other statements. Many rows go
 * by COPY, which costs two extra round trips.
 */
final class Inserts {
    /** The approximate time that COPY saves on each row, compared with INSERT. */
    private static final long COPY_SAVES_NANOS_PER_ROW = 1000;

    /**
     * Larger inserts use COPY, because an array parameter is copied twice in memory before it is sent, and COPY's data
     * is not.
     */
    private static final long MAX_ARRAY_BYTES = 6 << 20;

    private Inserts() {}

    static void add(Pipeline pipeline, ColumnBinding binding, List<Tuple> rows) {
        if (rows.isEmpty()) {
            return;
        }
        long bytes = 0;
        for (Tuple row : rows) {
            bytes += ColumnBinding.requireComplete(row, binding.writtenIndexes).byteCount();
        }
        if (binding.code.isSandboxed()
                || (bytes <= MAX_ARRAY_BYTES && isInsertFasterThanCopy(pipeline, binding, rows))) {
            addStatement(pipeline, binding, rows);
        } else {
            PgConnection target = pipeline.flushedConnection();
            binding.code.sandbox(target).withSettings(() -> {
                CopyIn copyIn = new CopyIn(target, binding);
                rows.forEach(copyIn::add);
                return copyIn.finish();
            });
        }
    }

    /**
     * Returns whether INSERT is faster than COPY for these rows. It returns false for a table with code, because a rule
     * would rewrite an INSERT and a user's cast from text would change its values. Neither affects COPY.
     */
    private static boolean isInsertFasterThanCopy(Pipeline pipeline, ColumnBinding binding, List<Tuple> rows) {
        return binding.writtenIndexes.length > 0
                && !binding.code.hasCode()
                && rows.size() * COPY_SAVES_NANOS_PER_ROW / 2 < pipeline.roundTripNanos();
    }

    private static void addStatement(Pipeline pipeline, ColumnBinding binding, List<Tuple> rows) {
        ArrayStatement statement = new ArrayStatement(
                binding.insertStatement(),
                binding.writtenIndexes,
                DeletesAndUpdates.NO_INDEXES,
                binding.parameterTypesAt(binding.writtenIndexes));
        rows.forEach(row -> statement.add(row, row));
        statement.addTo(pipeline, binding.code, missing -> {
            throw RowCountException.discardedRow();
        });
    }
}
