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
    private static final long SAVED_NANOS = 1000;

    /**
     * Larger inserts use COPY, because an array parameter is copied twice in memory before it is sent, and COPY's data
     * is not.
     */
    private static final long MOST_ARRAY_BYTES = 6 << 20;

    private Inserts() {}

    static void add(Pipeline pipeline, ColumnBinding shape, List<Tuple> rows) {
        if (rows.isEmpty()) {
            return;
        }
        long bytes = 0;
        for (Tuple row : rows) {
            bytes += ColumnBinding.requireComplete(row, shape.writtenPlaces).byteCount();
        }
        if (shape.code.isConfined() || (bytes <= MOST_ARRAY_BYTES && paysAsStatement(pipeline, shape, rows))) {
            addStatement(pipeline, shape, rows);
        } else {
            PgConnection target = pipeline.direct();
            shape.code.on(target).around(() -> {
                CopyIn copyIn = new CopyIn(target, shape);
                rows.forEach(copyIn::add);
                return copyIn.finish();
            });
        }
    }

    /**
     * Returns whether INSERT is faster than COPY for these rows. It returns false for a table with code, because a rule
     * would rewrite an INSERT and a user's cast from text would change its values. Neither affects COPY.
     */
    private static boolean paysAsStatement(Pipeline pipeline, ColumnBinding shape, List<Tuple> rows) {
        return shape.writtenPlaces.length > 0
                && !shape.code.exists()
                && rows.size() * SAVED_NANOS / 2 < pipeline.roundTripNanos();
    }

    private static void addStatement(Pipeline pipeline, ColumnBinding shape, List<Tuple> rows) {
        ArrayStatement statement = new ArrayStatement(
                shape.insertStatement(),
                shape.writtenPlaces,
                DeletesAndUpdates.NO_PLACES,
                shape.carriersAt(shape.writtenPlaces));
        rows.forEach(row -> statement.add(row, row));
        statement.addTo(pipeline, shape.code, missing -> {
            throw RowCountException.discardedRow();
        });
    }
}
