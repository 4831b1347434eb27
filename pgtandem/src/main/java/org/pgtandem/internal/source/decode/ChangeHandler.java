package org.pgtandem.internal.source.decode;

import java.time.Instant;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.catalog.TableName;

/** Takes transactions, whole and in commit order, on one thread. */
public interface ChangeHandler {
    /** @param commit where the transaction's commit record begins */
    void begin(int xid, Lsn commit, Instant time);

    /**
     * Begins a large transaction that the source has not committed yet. It ends with {@link #commit} if it turns out to
     * be the next to commit, and otherwise with {@link #withdraw}.
     */
    void beginEarly(int xid);

    /** Undoes the transaction that was begun early. If it commits later, it comes again from its start. */
    void withdraw();

    void row(RelationMessage relation, RowChange change);

    void truncate(Truncate truncate);

    /** Only a reader {@linkplain SlotReader#forOutput for output} has any. It may come between transactions. */
    default void message(EmittedMessage message) {}

    /** The name of a type that is not built in, before a table that has it. For a domain, that of its base type. */
    default void type(long oid, TableName name) {}

    /** @param end where the commit record ends: the stream can be resumed there */
    void commit(Lsn end, Instant time);

    /** Between transactions: nothing more commits before this position. */
    void advance(Lsn position, Instant time);
}
