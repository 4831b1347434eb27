package org.pgtandem.extension;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Row;

/** Reads a query's rows a few at a time, inside a transaction. A connection has one at a time. */
final class Cursor<T> {
    private final Database database;
    private final long atOnce;
    private final Function<Row, T> reader;
    private final Deque<T> fetched = new ArrayDeque<>();
    private boolean ended;

    Cursor(Database database, String query, long atOnce, Function<Row, T> reader) {
        this.database = database;
        this.atOnce = atOnce;
        this.reader = reader;
        database.execute("DECLARE pgtandem_rows NO SCROLL CURSOR FOR " + query);
    }

    /** Null after the last row, by when the cursor is closed. */
    @Nullable
    T next() {
        if (fetched.isEmpty() && !ended) {
            List<T> rows = database.queryOnce("FETCH " + atOnce + " FROM pgtandem_rows", reader);
            fetched.addAll(rows);
            ended = rows.size() < atOnce;
            if (ended) {
                database.execute("CLOSE pgtandem_rows");
            }
        }
        return fetched.poll();
    }
}
