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
 * Carries decoded changes from the reading thread to the one that consumes them, and confirmations back.
 *
 * <p>The reader calls it as a {@link ChangeHandler}. Calls are collected into deliveries, and queued up to a bound on
 * their weight. While the queue is full, the reader waits, and runs its heartbeat several times a second.
 *
 * <p>One reader can take over from another, on the same thread, between two transactions ({@link #changeReader}).
 */
public final class ChangeQueue implements ChangeHandler {
    /**
     * @param backlog whether more is on its way, so that committing now would be a waste
     * @param urgent whether the reader or the source waits for a confirmation
     */
    public record Delivery(List<Consumer<ChangeHandler>> calls, int weight, boolean backlog, boolean urgent) {
        /** The OIDs of the tables whose rows it changes; none if it has DDL, after which they might be others. */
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

    // The frequent calls are records: without the optimizing compiler, a capturing lambda is made by a native call.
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

    /** Where the reader is. */
    private enum Stage {
        BETWEEN_TRANSACTIONS,
        IN_COMMITTED,
        IN_EARLY
    }

    private static final Delivery NOTHING = new Delivery(List.of(), 0, false, false);
    private static final int QUEUE_WEIGHT = 8 << 20;
    private static final int DELIVERY_WEIGHT = 512 << 10;
    private static final int CALL_WEIGHT = 64;
    private static final long STALL_NANOS = 5_000_000_000L;

    private final BlockingQueue<Delivery> deliveries = new LinkedBlockingQueue<>();
    private final Semaphore room = new Semaphore(QUEUE_WEIGHT);
    private final AtomicInteger waitingForBoundary = new AtomicInteger();
    private final Lsn wholeUntil;
    private volatile Lsn confirmed;
    private volatile long takenAt = System.nanoTime();

    private Runnable heartbeat = () -> {};
    private List<Consumer<ChangeHandler>> calls = new ArrayList<>();
    private long weight;
    private boolean backlog;
    private boolean wasFull;
    private Lsn passed;
    private Stage stage = Stage.BETWEEN_TRANSACTIONS;
    private long transactionBeganAt;

    private @Nullable BooleanSupplier mustLeave;
    private long askedAt = System.nanoTime();
    private boolean leaving;

    public ChangeQueue(Lsn start) {
        this(start, Lsn.ZERO);
    }

    /** @param wholeUntil up to here the consumer must know where a transaction commits, so none is begun early */
    public ChangeQueue(Lsn start, Lsn wholeUntil) {
        this.confirmed = start;
        this.passed = start;
        this.wholeUntil = wholeUntil;
    }

    /** The next calls, or none if the time passes or {@link #awaitConsumer} is called. */
    public Delivery take(long millis) {
        Delivery delivery = Waits.<@Nullable Delivery>on(() -> deliveries.poll(millis, TimeUnit.MILLISECONDS));
        takenAt = System.nanoTime();
        if (delivery == null) {
            return NOTHING;
        }
        room.release(delivery.weight());
        return delivery;
    }

    /** Wakes the consumer, and keeps uncommitted transactions from holding it up, while some other thread waits for it. */
    public <T> T awaitConsumer(Supplier<T> wait) {
        waitingForBoundary.incrementAndGet();
        try {
            deliveries.add(NOTHING);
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
     * Has the current reader end with {@link ConsumerStalledException} if the consumer takes nothing for some seconds and a
     * condition holds then. The reader first finishes its transaction, if that fits into the queue once more.
     */
    public void leaveWhenStalled(BooleanSupplier condition) {
        mustLeave = condition;
    }

    /**
     * Lets another reader go on from {@link #passed}. The consumer commits first, since the values' form may change.
     *
     * @return false if the last reader has left a committed transaction unfinished, so that none can go on
     */
    public boolean changeReader() {
        boolean hadExtraRoom = leaving;
        leaving = false;
        mustLeave = null;
        heartbeat = () -> {};
        if (stage == Stage.IN_COMMITTED) {
            return false;
        }
        if (stage == Stage.IN_EARLY) {
            withdraw();
        }
        deliverUrgently();
        if (hadExtraRoom) {
            Waits.on(() -> room.tryAcquire(QUEUE_WEIGHT, Long.MAX_VALUE, TimeUnit.NANOSECONDS));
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
        pass(end);
        add(new Commit(end, time), CALL_WEIGHT);
        if (leaving) {
            throw new ConsumerStalledException();
        }
    }

    @Override
    public void advance(Lsn position, Instant time) {
        pass(position);
        add(handler -> handler.advance(position, time), CALL_WEIGHT);
    }

    Lsn wholeUntil() {
        return wholeUntil;
    }

    /** Every transaction that commits before this position has been passed on. */
    public Lsn passed() {
        return passed;
    }

    /** Returns when the consumer has confirmed all that was passed on. Call between transactions. */
    public void awaitConfirmed() {
        deliverUrgently();
        Waits.until(
                () -> {
                    beat();
                    return !passed.isAfter(confirmed);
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

    /** Whether the consumer has made the reader wait since the last call. */
    boolean takeWasFull() {
        boolean was = wasFull;
        wasFull = false;
        return was;
    }

    public void deliver(boolean urgent) {
        beat();
        if (calls.isEmpty()) {
            return;
        }
        Delivery delivery = new Delivery(calls, (int) Math.min(weight, QUEUE_WEIGHT), backlog, urgent);
        wasFull |= room.availablePermits() < delivery.weight();
        while (!Waits.on(() -> room.tryAcquire(delivery.weight(), 250, TimeUnit.MILLISECONDS))) {
            wasFull = true;
            if (leaving) {
                throw new ConsumerStalledException();
            }
            beat();
        }
        deliveries.add(delivery);
        calls = new ArrayList<>();
        weight = 0;
    }

    /** A delivery needs a call. */
    private void deliverUrgently() {
        calls.add(handler -> {});
        deliver(true);
    }

    private void enter(Stage next) {
        stage = next;
        transactionBeganAt = System.nanoTime();
    }

    private void pass(Lsn position) {
        if (position.isAfter(passed)) {
            passed = position;
        }
    }

    private void beat() {
        heartbeat.run();
        if (!leaving && mustLeave != null && isStalled()) {
            askedAt = System.nanoTime();
            if (mustLeave.getAsBoolean()) {
                leaving = true;
                room.release(QUEUE_WEIGHT);
            }
        }
        if (leaving && stage != Stage.IN_COMMITTED) {
            throw new ConsumerStalledException();
        }
    }

    /** Leaving can undo the consumer's work on a large transaction, so the stall must first last as long as that took. */
    private boolean isStalled() {
        long now = System.nanoTime();
        long taken = takenAt;
        long atStake = stage == Stage.BETWEEN_TRANSACTIONS ? 0 : taken - transactionBeganAt;
        return now - taken >= Math.max(STALL_NANOS, atStake) && now - askedAt >= STALL_NANOS;
    }

    private void add(Consumer<ChangeHandler> call, int callWeight) {
        calls.add(call);
        weight += callWeight;
        if (weight >= DELIVERY_WEIGHT) {
            deliver(false);
        }
    }
}
