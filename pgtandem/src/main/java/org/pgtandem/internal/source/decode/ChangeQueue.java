package org.pgtandem.internal.source.decode;

import java.time.Instant;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.util.Waits;

/**
 * Passes decoded changes from the reader's thread to the consumer's thread, and confirmed positions back.
 *
 * <p>The reader calls the queue as a {@link ChangeHandler}. The calls are collected into deliveries, which are queued
 * up to a bound on their weight, an estimate of their heap size. While the queue is full, the reader waits, and runs
 * its heartbeat several times a second. The consumer calls {@link #take} and {@link #confirm}, and any thread may call
 * {@link #awaitConsumer}.
 *
 * <p>One reader can take over from another, on the same thread, between two transactions ({@link #prepareForNextReader}).
 * Nothing here is stored. After a crash, the source sends the unconfirmed changes again.
 */
public final class ChangeQueue implements ChangeHandler {
    /**
     * A series of handler calls that the consumer takes from the queue at once.
     *
     * @param backlog whether more changes are about to follow, so that committing now would be wasteful
     * @param urgent whether the reader or the source is waiting for a confirmation
     */
    public record Delivery(List<Consumer<ChangeHandler>> calls, int weight, boolean backlog, boolean urgent) {
        /**
         * Returns the OIDs of the tables whose rows this delivery changes. The set is empty if the delivery contains
         * DDL, which may change what those tables are.
         */
        public Set<Long> tables() {
            Set<Long> oids = new HashSet<>();
            for (Consumer<ChangeHandler> call : calls) {
                if (call instanceof Row row) {
                    if (row.relation().isDdlLog()) {
                        return Set.of();
                    }
                    oids.add(row.relation().oid());
                }
            }
            return oids;
        }
    }

    // The frequent calls are records, because without the optimizing JIT compiler each capturing lambda is allocated by
    // a native call.
    private record Begin(int xid, Lsn commit, Instant time) implements Consumer<ChangeHandler> {
        @Override
        public void accept(ChangeHandler handler) {
            handler.begin(xid, commit, time);
        }
    }

    private record Row(RelationMessage relation, RowChange change) implements Consumer<ChangeHandler> {
        @Override
        public void accept(ChangeHandler handler) {
            handler.row(relation, change);
        }
    }

    private record Commit(Lsn end, Instant time) implements Consumer<ChangeHandler> {
        @Override
        public void accept(ChangeHandler handler) {
            handler.commit(end, time);
        }
    }

    /** Whether the reader is inside a transaction, and of which kind. */
    private enum Stage {
        BETWEEN_TRANSACTIONS,
        IN_COMMITTED,
        IN_EARLY
    }

    private static final Delivery EMPTY_DELIVERY = new Delivery(List.of(), 0, false, false);
    private static final int QUEUE_WEIGHT = 8 << 20;
    private static final int DELIVERY_WEIGHT = 512 << 10;
    private static final int CALL_WEIGHT = 64;
    private static final long STALL_NANOS = 5_000_000_000L;

    private final BlockingQueue<Delivery> deliveries = new LinkedBlockingQueue<>();
    private final Semaphore capacity = new Semaphore(QUEUE_WEIGHT);
    private final AtomicInteger waitingForBoundary = new AtomicInteger();
    private final Lsn noEarlyBeginBefore;
    private volatile Lsn confirmed;
    private volatile long takenAt = System.nanoTime();

    private Runnable heartbeat = () -> {};
    private List<Consumer<ChangeHandler>> calls = new ArrayList<>();
    private long weight;
    private boolean backlog;
    private boolean wasFull;
    private Lsn receivedUpTo;
    private Stage stage = Stage.BETWEEN_TRANSACTIONS;
    private long transactionBeganAt;

    private @Nullable BooleanSupplier stopCondition;
    private long conditionCheckedAt = System.nanoTime();
    private boolean stopping;

    public ChangeQueue(Lsn start) {
        this(start, Lsn.ZERO);
    }

    /**
     * Creates a queue that starts at a position.
     *
     * @param noEarlyBeginBefore no transaction is begun early before this position, because up to it the consumer must know
     *     each transaction's commit LSN in advance
     */
    public ChangeQueue(Lsn start, Lsn noEarlyBeginBefore) {
        this.confirmed = start;
        this.receivedUpTo = start;
        this.noEarlyBeginBefore = noEarlyBeginBefore;
    }

    /** Returns the next delivery. It is empty if the timeout passes or {@link #awaitConsumer} is called. */
    public Delivery take(long millis) {
        Delivery delivery = Waits.<@Nullable Delivery>call(() -> deliveries.poll(millis, TimeUnit.MILLISECONDS));
        takenAt = System.nanoTime();
        if (delivery == null) {
            return EMPTY_DELIVERY;
        }
        capacity.release(delivery.weight());
        return delivery;
    }

    /**
     * Runs a wait for the consumer, on behalf of another thread. It first wakes the consumer. During the wait, a live
     * reader withdraws any transaction that was begun early, so that the consumer can reach a transaction boundary.
     */
    public <T> T awaitConsumer(Supplier<T> wait) {
        waitingForBoundary.incrementAndGet();
        try {
            deliveries.add(EMPTY_DELIVERY);
            return wait.get();
        } finally {
            waitingForBoundary.decrementAndGet();
        }
    }

    /** Lets the source discard everything before a position. */
    public void confirm(Lsn position) {
        confirmed = position;
    }

    /** The last position that was confirmed. */
    public Lsn confirmed() {
        return confirmed;
    }

    /**
     * Makes the current reader throw {@link ConsumerStalledException} if the consumer takes nothing for some seconds
     * and the condition is true then. The queue's capacity is doubled first, so that the reader can finish its
     * transaction if the rest fits.
     */
    public void stopReaderWhenStalled(BooleanSupplier condition) {
        stopCondition = condition;
    }

    /**
     * Prepares for another reader to continue from {@link #receivedUpTo}. The consumer is asked to commit first, since the
     * new reader may send values in another form (text or binary).
     *
     * @return false if the last reader stopped in the middle of a committed transaction, so that no reader can continue
     */
    public boolean prepareForNextReader() {
        boolean hadExtraCapacity = stopping;
        stopping = false;
        stopCondition = null;
        heartbeat = () -> {};
        if (stage == Stage.IN_COMMITTED) {
            return false;
        }
        if (stage == Stage.IN_EARLY) {
            withdraw();
        }
        deliverUrgently();
        if (hadExtraCapacity) {
            Waits.call(() -> capacity.tryAcquire(QUEUE_WEIGHT, Long.MAX_VALUE, TimeUnit.NANOSECONDS));
        }
        return true;
    }

    @Override
    public void begin(int xid, Lsn commit, Instant time) {
        enter(Stage.IN_COMMITTED);
        add(new Begin(xid, commit, time), CALL_WEIGHT);
    }

    @Override
    public void beginEarly(int xid) {
        enter(Stage.IN_EARLY);
        add(handler -> handler.beginEarly(xid), CALL_WEIGHT);
    }

    @Override
    public void withdraw() {
        stage = Stage.BETWEEN_TRANSACTIONS;
        add(ChangeHandler::withdraw, CALL_WEIGHT);
    }

    @Override
    public void row(RelationMessage relation, RowChange change) {
        add(new Row(relation, change), change.weight());
    }

    @Override
    public void truncate(Truncate truncate) {
        add(handler -> handler.truncate(truncate), CALL_WEIGHT);
    }

    @Override
    public void message(EmittedMessage message) {
        add(handler -> handler.message(message), CALL_WEIGHT + message.content().remaining());
    }

    @Override
    public void type(long oid, TableName name) {
        add(handler -> handler.type(oid, name), CALL_WEIGHT);
    }

    @Override
    public void commit(Lsn end, Instant time) {
        stage = Stage.BETWEEN_TRANSACTIONS;
        advanceReceived(end);
        add(new Commit(end, time), CALL_WEIGHT);
        if (stopping) {
            throw new ConsumerStalledException();
        }
    }

    @Override
    public void advance(Lsn position, Instant time) {
        advanceReceived(position);
        add(handler -> handler.advance(position, time), CALL_WEIGHT);
    }

    Lsn noEarlyBeginBefore() {
        return noEarlyBeginBefore;
    }

    /** Returns the position before which every committed transaction has been handed to this queue. */
    public Lsn receivedUpTo() {
        return receivedUpTo;
    }

    /** Waits until the consumer has confirmed everything that was handed to this queue. Call between transactions. */
    public void awaitConfirmed() {
        deliverUrgently();
        Waits.until(
                () -> {
                    runHeartbeat();
                    return !receivedUpTo.isAfter(confirmed);
                },
                5);
    }

    boolean isBoundaryWanted() {
        return waitingForBoundary.get() > 0;
    }

    void setHeartbeat(Runnable heartbeat) {
        this.heartbeat = heartbeat;
    }

    public void setBacklog(boolean backlog) {
        this.backlog = backlog;
    }

    /** Returns whether the queue has been full since the last call, and clears that flag. */
    boolean getAndClearWasFull() {
        boolean was = wasFull;
        wasFull = false;
        return was;
    }

    public void deliver(boolean urgent) {
        runHeartbeat();
        if (calls.isEmpty()) {
            return;
        }
        Delivery delivery = new Delivery(calls, (int) Math.min(weight, QUEUE_WEIGHT), backlog, urgent);
        wasFull |= capacity.availablePermits() < delivery.weight();
        while (!Waits.call(() -> capacity.tryAcquire(delivery.weight(), 250, TimeUnit.MILLISECONDS))) {
            wasFull = true;
            if (stopping) {
                throw new ConsumerStalledException();
            }
            runHeartbeat();
        }
        deliveries.add(delivery);
        calls = new ArrayList<>();
        weight = 0;
    }

    /**
     * Sends an urgent delivery. It adds a call that does nothing, because a delivery without calls would not be sent.
     */
    private void deliverUrgently() {
        calls.add(handler -> {});
        deliver(true);
    }

    private void enter(Stage next) {
        stage = next;
        transactionBeganAt = System.nanoTime();
    }

    private void advanceReceived(Lsn position) {
        if (position.isAfter(receivedUpTo)) {
            receivedUpTo = position;
        }
    }

    private void runHeartbeat() {
        heartbeat.run();
        if (!stopping && stopCondition != null && isStalled()) {
            conditionCheckedAt = System.nanoTime();
            if (stopCondition.getAsBoolean()) {
                stopping = true;
                capacity.release(QUEUE_WEIGHT);
            }
        }
        if (stopping && stage != Stage.IN_COMMITTED) {
            throw new ConsumerStalledException();
        }
    }

    /**
     * Returns whether the consumer has stalled for long enough to ask the stop condition. Stopping the reader can undo
     * the consumer's work on a large transaction, so the stall must also have lasted as long as that work took.
     */
    private boolean isStalled() {
        long now = System.nanoTime();
        long taken = takenAt;
        long workNanos = stage == Stage.BETWEEN_TRANSACTIONS ? 0 : taken - transactionBeganAt;
        return now - taken >= Math.max(STALL_NANOS, workNanos) && now - conditionCheckedAt >= STALL_NANOS;
    }

    private void add(Consumer<ChangeHandler> call, int callWeight) {
        calls.add(call);
        weight += callWeight;
        if (weight >= DELIVERY_WEIGHT) {
            deliver(false);
        }
    }
}
