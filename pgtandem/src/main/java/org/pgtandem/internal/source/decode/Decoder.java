package org.pgtandem.internal.source.decode;

import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.ddl.CaptureTriggers;
import org.pgtandem.internal.util.HeapLimits;

/**
 * Turns pgoutput's messages into calls on a {@link ChangeHandler}.
 *
 * <p>The source streams a large transaction in pieces before it commits, and the decoder spools those until the commit.
 * While no other transaction is interleaved, as in a bulk load, the changes are also passed to the handler at once,
 * which is called beginning early. If another transaction commits first, or any part of the large one is rolled back,
 * the early changes are withdrawn, and the spool is replayed at the commit.
 */
public final class Decoder implements AutoCloseable {
    private static final Instant EPOCH = Instant.parse("2000-01-01T00:00:00Z");

    /** The ways in which the stream is read. */
    enum ReadMode {
        LIVE,
        /**
         * A slice of a backlog, which is cheap to read again. So the spooling of a large transaction that was begun
         * early stops after a while, and the transaction is read again if its spool turns out to be needed.
         */
        SLICE
    }

    /**
     * The transaction that was begun early.
     *
     * @param relationsBefore the Relation messages that apply again if the transaction is withdrawn
     * @param describedTables the tables for which it has sent Relation messages. Those count for other transactions only once
     *     it commits
     */
    private record Early(Spool spool, Map<Integer, RelationMessage> relationsBefore, Set<Integer> describedTables) {}

    private final ChangeHandler handler;
    private final Supplier<PgConnection> source;
    private final Lsn noEarlyBeginBefore;
    private final DdlMessages ddl;

    private final Map<Integer, Spool> inProgress = new HashMap<>();
    private Map<Integer, RelationMessage> relations = new HashMap<>();
    private @Nullable Spool receiving;
    private @Nullable Early early;

    /**
     * Reports the last position that arrived during an early transaction, when that transaction is withdrawn. The
     * source will not send the position again.
     */
    private Runnable deferredAdvance = () -> {};

    private boolean mayBeginEarly;
    private ReadMode readMode = ReadMode.LIVE;
    private Lsn deliveredUpTo;
    private boolean skipping;
    private boolean inTransaction;
    private Lsn commit = Lsn.ZERO;
    private long changeLsn;
    private int openXid;
    private boolean passesDdl;
    private boolean passesUserMessages;

    /**
     * Creates a decoder that skips the transactions which the handler already has.
     *
     * @param source supplies an ordinary connection; called only when there is DDL, or a large transaction has
     *     subtransactions
     * @param start the position that the handler has reached
     * @param delaysEarlyBegin whether to begin no transaction early until one large transaction has committed
     * @param noEarlyBeginBefore no transaction is begun early before this position either
     */
    public Decoder(
            ChangeHandler handler,
            Supplier<PgConnection> source,
            Lsn start,
            boolean delaysEarlyBegin,
            Lsn noEarlyBeginBefore) {
        this.noEarlyBeginBefore = noEarlyBeginBefore;
        this.handler = handler;
        this.source = source;
        this.ddl = new DdlMessages(() -> CaptureTriggers.MESSAGE_KEY.read(source.get()));
        this.deliveredUpTo = start;
        this.mayBeginEarly = !delaysEarlyBegin;
    }

    static Instant time(long micros) {
        return EPOCH.plus(micros, ChronoUnit.MICROS);
    }

    public static long micros(Instant time) {
        return Duration.between(EPOCH, time).toMillis() * 1000;
    }

    /**
     * Chooses which logical messages are passed to the handler, since the source sends either all or none. Until this
     * is called, none are passed.
     */
    public void passMessagesOf(PgoutputOptions pgoutputOptions) {
        passesDdl = pgoutputOptions.withDdl();
        passesUserMessages = pgoutputOptions.forOutput();
    }

    /**
     * Decodes one message.
     *
     * @param lsn the LSN of the message's change
     */
    public void accept(long lsn, Message message) {
        if (message.type() == 'M'
                && !(DdlMessages.hasPrefix(receiving == null ? message : message.withoutXid())
                        ? passesDdl
                        : passesUserMessages)) {
            return;
        }
        if (!HeapLimits.rowFits(message.length())) {
            throw HeapLimits.rowTooLarge(
                    describeOrigin(receiving == null ? message : message.withoutXid()), message.length());
        }
        changeLsn = lsn;
        Spool spool = receiving;
        if (message.type() == 'M') {
            acceptEmitted(spool, spool == null ? message : message.withoutXid());
        } else if (spool == null || message.type() == 'E') {
            dispatch(message);
        } else if (message.type() != 'O' && message.type() != 'Y') {
            append(spool, message.intAt(0), message.withoutXid());
        }
    }

    /**
     * Handles a logical message. A reader that wants users' messages does not ask for streamed transactions, so only
     * our DDL messages are ever spooled.
     */
    private void acceptEmitted(@Nullable Spool spool, Message message) {
        if (!DdlMessages.hasPrefix(message)) {
            if (!skipping) {
                handler.message(EmittedMessage.read(message));
            }
        } else if (spool != null) {
            ddl.verifyAndDecrypt(message, spool.xid()).ifPresent(entry -> {
                append(spool, entry.subtransaction(), DdlMessages.LOG_TABLE);
                append(spool, entry.subtransaction(), entry.insert());
            });
        } else if (inTransaction && !skipping) {
            ddl.verifyAndDecrypt(message, openXid).ifPresent(entry -> {
                dispatch(DdlMessages.LOG_TABLE);
                dispatch(entry.insert());
            });
        }
    }

    private void append(Spool spool, int subtransaction, Message change) {
        // DDL is not applied early. It would lock out the target's readers for a transaction that may never commit.
        if (change.type() == RelationMessage.TYPE
                && isEarly(spool)
                && RelationMessage.read(change).isDdlLog()) {
            withdraw();
        }
        if (readMode == ReadMode.SLICE && isEarly(spool)) {
            spool.stopSpoolingIfLarge();
        }
        spool.append(subtransaction, change);
        if (isEarly(spool)) {
            dispatch(change);
        }
    }

    /** Reports that the source has decoded everything before this position. */
    public void advance(Lsn position, Instant time) {
        if (early != null) {
            deferredAdvance = () -> advance(position, time);
        } else if (!inTransaction) {
            handler.advance(position, time);
        }
    }

    /**
     * Withdraws the transaction that was begun early, if there is one, so that the handler gets to a point between
     * transactions.
     */
    void withdraw() {
        if (early != null) {
            relations = early.relationsBefore();
            early = null;
            handler.withdraw();
            deferredAdvance.run();
        }
    }

    /**
     * Switches the read mode and forgets the transactions in progress. Each new read of the slot sends them again from
     * their start.
     */
    void switchMode(ReadMode next) {
        readMode = next;
        withdraw();
        close();
    }

    @Override
    public void close() {
        inProgress.values().forEach(Spool::close);
        inProgress.clear();
    }

    /**
     * Names the table or function that a message comes from, for an error. A table whose Relation message is still in a
     * spool is known only by its OID.
     */
    private String describeOrigin(Message change) {
        if (change.type() == 'M') {
            return "pg_logical_emit_message";
        }
        RelationMessage relation = relations.get(change.intAt(0));
        return relation == null
                ? "the table with OID " + Integer.toUnsignedString(change.intAt(0))
                : "table " + relation.decode().name();
    }

    private void dispatch(Message message) {
        switch (message.type()) {
            case 'B' -> begin(message.intAt(16), new Lsn(message.longAt(0)), message.longAt(8));
            case 'C' -> commit(message);
            case 'I', 'U', 'D' -> row(message);
            case 'T' -> truncate(message);
            case 'R' -> handleRelation(message);
            case 'S' -> startStreamBlock(message.intAt(0));
            case 'E' -> receiving = null;
            case 'c' -> commitStreamed(message.intAt(0), message.withoutXid());
            case 'A' -> abortStreamed(message.intAt(0), message.intAt(4));

            case 'Y' -> type(message.body());
            case 'O' -> {
                // A transaction's origin says nothing that we need.
            }
            default -> throw new IllegalStateException("unknown message in the stream: " + (char) message.type());
        }
    }

    private void handleRelation(Message message) {
        relations.put(message.intAt(0), RelationMessage.read(message));
        if (early == null) {
            recordRelationMessage(message.intAt(0));
        } else {
            early.describedTables().add(message.intAt(0));
        }
    }

    private void recordRelationMessage(int table) {
        inProgress.values().forEach(spool -> spool.recordRelationMessage(table));
    }

    private void type(ByteBuffer body) {
        handler.type(Integer.toUnsignedLong(body.getInt()), new TableName(Message.text(body), Message.text(body)));
    }

    private void begin(int xid, Lsn commitStart, long micros) {
        withdraw();
        skipping = isAlreadyDelivered(commitStart);
        inTransaction = true;
        commit = commitStart;
        openXid = xid;
        if (!skipping) {
            handler.begin(xid, commitStart, time(micros));
        }
    }

    private void row(Message message) {
        if (!skipping) {
            handler.row(requireNonNull(relations.get(message.intAt(0))), RowChange.read(message, commit, changeLsn));
        }
    }

    /**
     * Returns whether the handler already has the transaction with this commit LSN. A commit record that starts exactly
     * at the handler's position has not been applied.
     */
    private boolean isAlreadyDelivered(Lsn commitStart) {
        return deliveredUpTo.isAfter(commitStart);
    }

    /**
     * Handles a Commit message. Its body is a byte of flags, the LSNs at which the commit record begins and ends, and
     * the time.
     */
    private void commit(Message message) {
        inTransaction = false;
        if (!skipping) {
            deliveredUpTo = new Lsn(message.longAt(9));
            handler.commit(deliveredUpTo, time(message.longAt(17)));
        }
        skipping = false;
    }

    /** Handles a Truncate message. Its body is the number of tables, a byte of flags, and the tables' OIDs. */
    private void truncate(Message message) {
        if (skipping) {
            return;
        }
        List<RelationMessage> tables = IntStream.range(0, message.intAt(0))
                .mapToObj(index -> requireNonNull(relations.get(message.intAt(5 + index * Integer.BYTES))))
                .toList();
        int flags = message.bytes()[message.start() + Integer.BYTES];
        handler.truncate(new Truncate(tables, (flags & 1) != 0, (flags & 2) != 0, new Lsn(changeLsn)));
    }

    private void startStreamBlock(int xid) {
        boolean alone = inProgress.isEmpty();
        Spool spool = inProgress.computeIfAbsent(xid, Spool::new);
        receiving = spool;
        if (alone && mayBeginEarly && !noEarlyBeginBefore.isAfter(deliveredUpTo)) {
            early = new Early(spool, relations, new HashSet<>());
            relations = new HashMap<>(relations);
            commit = Lsn.ZERO;
            handler.beginEarly(xid);
        }
    }

    private void commitStreamed(int xid, Message message) {
        Lsn commitStart = new Lsn(message.longAt(1));
        try (Spool spool = requireNonNull(inProgress.remove(xid), "the commit of a transaction that was never sent")) {
            if (spool.dropRolledBack(source) || !isEarly(spool) || isAlreadyDelivered(commitStart)) {
                spool.requireComplete();
                begin(xid, commitStart, message.longAt(17));
                spool.replay(this::dispatch);
            }
            if (early != null) {
                early.describedTables().forEach(this::recordRelationMessage);
            }
            early = null;
            mayBeginEarly = true;
            commit(message);
        }
    }

    private void abortStreamed(int xid, int subtransaction) {
        Spool spool = inProgress.get(xid);
        if (spool == null) {
            return;
        }
        if (isEarly(spool)) {
            withdraw();
        }
        if (subtransaction == xid) {
            inProgress.remove(xid);
            spool.close();
        } else {
            spool.rollBack(subtransaction);
        }
    }

    private boolean isEarly(Spool spool) {
        return early != null && early.spool().equals(spool);
    }
}
