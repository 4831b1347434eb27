package org.pgtandem.internal.source.decode;

import java.time.Instant;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.catalog.TableName;

/** Receives decoded transactions, whole and in commit order, on one thread. */
public interface ChangeHandler {
    /**
     * Begins a transaction that the source has committed.
     *
     * @param commit the LSN at which the transaction's commit record begins
     */
    void begin(int xid, Lsn commit, Instant time);

    /**
     * Begins a large transaction that the source has not committed yet. It ends with {@link #commit} if it turns out to
     * be the next to commit, and otherwise with {@link #withdraw}.
     */
    void beginEarly(int xid);

    /**
     * Rolls back the transaction that was begun early. If the source commits it later, it is delivered again from its
     * start.
     */
    void withdraw();

    void row(RelationMessage relation, RowChange change);

    void truncate(Truncate truncate);

    /**
     * Receives a logical message, possibly between transactions. Only a reader {@linkplain SlotReader#forOutput for
     * output} delivers messages.
     */
    default void message(EmittedMessage message) {}

    /**
     * Receives the name of a type that is not built in, before a table that uses the type. For a domain, the name is
     * that of its base type.
     */
    default void type(long oid, TableName name) {}

    /**
     * Ends the current transaction.
     *
     * @param end the LSN at which the commit record ends, where the stream can be resumed
     */
    void commit(Lsn end, Instant time);

    /** Reports, between transactions, that nothing more commits before this position. */
    void advance(Lsn position, Instant time);
}
