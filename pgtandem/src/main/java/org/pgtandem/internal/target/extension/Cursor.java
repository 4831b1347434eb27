package org.pgtandem.internal.target.extension;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;

/**
 * Reads a query's rows a few at a time, inside a transaction. The cursor's name is fixed, so a connection can have only
 * one open.
 */
final class Cursor<T> {
    private final PgConnection connection;
    private final long fetchSize;
    private final Function<Row, T> reader;
    private final Deque<T> fetched = new ArrayDeque<>();
    private boolean ended;

    Cursor(PgConnection connection, String query, long fetchSize, Function<Row, T> reader) {
        this.connection = connection;
        this.fetchSize = fetchSize;
        this.reader = reader;
        connection.execute("DECLARE pgtandem_rows NO SCROLL CURSOR FOR " + query);
    }

    /** Returns the next row, or null after the last. The cursor is closed by then. */
    @Nullable
    T next() {
        if (fetched.isEmpty() && !ended) {
            List<T> rows = connection.queryUnprepared("FETCH " + fetchSize + " FROM pgtandem_rows", reader);
            fetched.addAll(rows);
            ended = rows.size() < fetchSize;
            if (ended) {
                connection.execute("CLOSE pgtandem_rows");
            }
        }
        return fetched.poll();
    }
}
