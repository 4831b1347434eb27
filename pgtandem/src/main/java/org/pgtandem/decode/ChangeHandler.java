package org.pgtandem.decode;

import java.time.Instant;
import java.util.List;
import org.pgtandem.catalog.Lsn;

/** Takes committed transactions, whole and in commit order, on one thread. */
public interface ChangeHandler {
    /** @param commit where the transaction's commit record begins */
    void begin(int xid, Lsn commit);

    /** @param message an insert, update or delete, for {@link RowChange#read} */
    void row(RelationMessage relation, Message message);

    void truncate(List<Long> tables);

    /** @param end where the commit record ends: the stream can be resumed there */
    void commit(Lsn end, Instant time);

    /** Between transactions: nothing more commits before this position. */
    void advance(Lsn position, Instant time);
}
