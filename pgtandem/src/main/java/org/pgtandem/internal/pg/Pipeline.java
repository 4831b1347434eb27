package org.pgtandem.internal.pg;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.StringJoiner;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Statements that wait, and then go to the server together, in one round trip. For one thread at a time.
 *
 * <p>The server stops at the first that fails. Row counts are looked at only after all have run, so a statement that
 * depends on a count, such as COMMIT, must not be added before {@link #settle} has returned.
 */
public final class Pipeline {
    /** The driver takes 65,535 in one call, and a statement can have two for each of 1,600 columns. */
    private static final int MOST_PARAMETERS = 30_000;

    private record Entry(String sql, @Nullable LongConsumer onCount, List<Object> parameters) {}

    private final PgConnection connection;
    private final List<Entry> waiting = new ArrayList<>();
    private int parameterCount;
    private long sends;
    private boolean strict;

    public Pipeline(PgConnection connection) {
        this.connection = connection;
    }

    /** Adds one statement, not a script. */
    public void add(String sql) {
        waiting.add(new Entry(sql, null, List.of()));
    }

    /** @param onCount given the number of rows changed; what it throws, {@link #send} throws */
    public void add(String sql, @Nullable LongConsumer onCount, Object... parameters) {
        // Not afterwards, which could leave a COMMIT by itself: the driver may repeat a lone statement that fails.
        if (parameterCount > MOST_PARAMETERS) {
            send();
        }
        waiting.add(new Entry(sql, onCount, List.of(parameters)));
        parameterCount += parameters.length;
    }

    /**
     * Adds an INSERT, UPDATE or DELETE that should change so many rows.
     *
     * @param onOtherCount given the number if it differs; not called within {@link #strictly}, where the statement fails instead
     */
    public void addExpecting(long rows, String sql, LongConsumer onOtherCount, Object... parameters) {
        if (strict && !sql.startsWith("WITH")) {
            Object[] all = Arrays.copyOf(parameters, parameters.length + 1, Object[].class);
            all[parameters.length] = rows;
            add(
                    "WITH changed AS (" + sql
                            + " RETURNING 1) SELECT 1 / (count(*) = ?)::int AS pgtandem_goes_on_row_by_row FROM changed",
                    null,
                    all);
            return;
        }
        add(
                sql,
                count -> {
                    if (count != rows) {
                        onOtherCount.accept(count);
                    }
                },
                parameters);
    }

    /** Has the server check the counts of what is added, so that a COMMIT can go in the same round trip. */
    public void strictly(Runnable work) {
        strict = true;
        try {
            work.run();
        } finally {
            strict = false;
        }
    }

    /** After a failure, this is the proof that a COMMIT was not reached. */
    public boolean isInTransaction() {
        return connection.isInTransaction();
    }

    public void send() {
        sends++;
        if (waiting.isEmpty()) {
            return;
        }
        List<Entry> entries = List.copyOf(waiting);
        StringJoiner script = new StringJoiner(";");
        List<Object> parameters = new ArrayList<>();
        for (Entry entry : entries) {
            script.add(entry.sql());
            parameters.addAll(entry.parameters());
        }
        forget();
        long[] counts = connection.updateAll(script.toString(), entries.size(), parameters.toArray());
        for (int index = 0; index < counts.length; index++) {
            LongConsumer onCount = entries.get(index).onCount();
            if (onCount != null) {
                onCount.accept(counts[index]);
            }
        }
    }

    /** Sends what waits, if any of it has a count to be looked at. */
    public void settle() {
        if (waiting.stream().anyMatch(entry -> entry.onCount() != null)) {
            send();
        }
    }

    /** The connection, with nothing left waiting. */
    public PgConnection direct() {
        send();
        return connection;
    }

    /** How long a round trip takes, at best. Any thread may ask. */
    public long roundTripNanos() {
        return connection.roundTripNanos();
    }

    /** Does and sends work inside the open transaction. If it fails, it alone is undone. Calls cannot be nested. */
    public void inSavepoint(Runnable work) {
        // Were the last one's release to fail under the same name, the rollback would silently undo that one's work.
        String name = waiting.stream().anyMatch(entry -> entry.sql().equals("RELEASE piped")) ? "piped_too" : "piped";
        int earlier = waiting.size();
        long sendsBefore = sends;
        add("SAVEPOINT " + name);
        try {
            work.run();
            send();
        } catch (RuntimeException failure) {
            if (sends == sendsBefore) {
                waiting.subList(earlier, waiting.size()).clear();
            } else {
                forget();
                connection.undo("ROLLBACK TO " + name + "; RELEASE " + name, failure);
            }
            throw failure;
        }
        add("RELEASE " + name);
    }

    /** Drops what waits, and the open transaction if there is one. */
    public void rollBack() {
        forget();
        connection.rollBack();
    }

    private void forget() {
        waiting.clear();
        parameterCount = 0;
    }
}
