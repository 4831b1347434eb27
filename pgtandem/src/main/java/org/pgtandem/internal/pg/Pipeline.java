package org.pgtandem.internal.pg;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.StringJoiner;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * A queue of statements that go to the server together, in one round trip. For one thread at a time.
 *
 * <p>The server stops at the first statement that fails. Row counts are checked only after all statements have run, so
 * a statement that depends on a count, such as COMMIT, must not be added before {@link #checkRowCounts} has returned.
 */
public final class Pipeline {
    /**
     * The queue is sent once it has more parameters than this. The driver allows 65,535 in one call, and one more
     * statement can add two for each of 1,600 columns.
     */
    private static final int MAX_PARAMETERS = 30_000;

    private record Entry(String sql, @Nullable LongConsumer onCount, List<Object> parameters) {}

    private final PgConnection connection;
    private final List<Entry> queue = new ArrayList<>();
    private int parameterCount;
    private long sendCount;
    private boolean serverChecksCounts;

    public Pipeline(PgConnection connection) {
        this.connection = connection;
    }

    /** Adds one statement, not a script. */
    public void add(String sql) {
        queue.add(new Entry(sql, null, List.of()));
    }

    /**
     * Adds one statement with parameters.
     *
     * @param onCount receives the number of rows changed; {@link #send} passes on any exception from it
     */
    public void add(String sql, @Nullable LongConsumer onCount, Object... parameters) {
        // Send before adding, not after. Sending after could leave a COMMIT alone in the queue, and the driver may
        // repeat a single statement that fails.
        if (parameterCount > MAX_PARAMETERS) {
            send();
        }
        queue.add(new Entry(sql, onCount, List.of(parameters)));
        parameterCount += parameters.length;
    }

    /**
     * Adds an INSERT, UPDATE or DELETE that is expected to change the given number of rows.
     *
     * @param onOtherCount receives the actual number if it differs. Within {@link #withServerCheckedCounts}, the statement fails
     *     instead, unless it begins with WITH
     */
    public void addExpecting(long rows, String sql, LongConsumer onOtherCount, Object... parameters) {
        if (serverChecksCounts && !sql.startsWith("WITH")) {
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

    /**
     * Runs work during which {@link #addExpecting} makes the server check the row counts, so that a COMMIT can go in
     * the same round trip.
     */
    public void withServerCheckedCounts(Runnable work) {
        serverChecksCounts = true;
        try {
            work.run();
        } finally {
            serverChecksCounts = false;
        }
    }

    /** Returns whether a transaction is open. After a failure, true proves that the COMMIT was not reached. */
    public boolean isInTransaction() {
        return connection.isInTransaction();
    }

    public void send() {
        sendCount++;
        if (queue.isEmpty()) {
            return;
        }
        List<Entry> entries = List.copyOf(queue);
        StringJoiner script = new StringJoiner(";");
        List<Object> parameters = new ArrayList<>();
        for (Entry entry : entries) {
            script.add(entry.sql());
            parameters.addAll(entry.parameters());
        }
        clearQueue();
        long[] counts = connection.updateAll(script.toString(), entries.size(), parameters.toArray());
        for (int index = 0; index < counts.length; index++) {
            LongConsumer onCount = entries.get(index).onCount();
            if (onCount != null) {
                onCount.accept(counts[index]);
            }
        }
    }

    /** Sends the queue if any statement in it has a row count to be checked. */
    public void checkRowCounts() {
        if (queue.stream().anyMatch(entry -> entry.onCount() != null)) {
            send();
        }
    }

    /** Sends the queue, and returns the connection for direct use. */
    public PgConnection flushedConnection() {
        send();
        return connection;
    }

    /** Returns the shortest round trip so far. Any thread may call this. */
    public long roundTripNanos() {
        return connection.roundTripNanos();
    }

    /**
     * Runs work in a savepoint of the open transaction, and sends what it queues. If the work fails, only its changes
     * are undone. Calls cannot be nested.
     */
    public void inSavepoint(Runnable work) {
        // Use another name while the previous savepoint's RELEASE is still queued. If the round trip failed before that
        // RELEASE had run, a rollback to the same name would silently undo the previous work.
        String name = queue.stream().anyMatch(entry -> entry.sql().equals("RELEASE piped")) ? "piped_too" : "piped";
        int earlier = queue.size();
        long sendsBefore = sendCount;
        add("SAVEPOINT " + name);
        try {
            work.run();
            send();
        } catch (RuntimeException failure) {
            if (sendCount == sendsBefore) {
                queue.subList(earlier, queue.size()).clear();
            } else {
                clearQueue();
                connection.rollBackAfterFailure("ROLLBACK TO " + name + "; RELEASE " + name, failure);
            }
            throw failure;
        }
        add("RELEASE " + name);
    }

    /** Discards the queue, and rolls back the open transaction if there is one. */
    public void rollBack() {
        clearQueue();
        connection.rollBack();
    }

    private void clearQueue() {
        queue.clear();
        parameterCount = 0;
    }
}
