package org.pgtandem.kafka;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.WalPosition;

/**
 * Detects repeated events that are already in Kafka. A batch may be committed between two flushes, even inside a source
 * transaction, but after a crash the stream resumes from the last flush. Each batch therefore stores a {@link Mark} of
 * its last event, and the next process discards all events up to that mark.
 *
 * <p>Rows are recognised by their LSN rather than by counting, because a table that was being added may have rows in
 * one delivery and not in the other. Snapshots and sequence samples are read afresh, and always come after a stored
 * mark.
 */
final class DuplicateDetector {
    /**
     * Identifies an event within the stream.
     *
     * @param commitLsn the transaction's commit LSN, or the LSN of a non-transactional message
     * @param time the commit time in microseconds, which distinguishes the transaction from another at the same LSN
     *     after a failover
     * @param changeLsn the LSN of the transaction's latest row, truncation or message
     * @param changesAtLsn how many events so far have that LSN; rows of one COPY can share one
     * @param ddlCount how many DDL events the transaction has had so far; these have no LSN
     * @param ended whether the transaction has ended
     */
    record Mark(long commitLsn, long time, long changeLsn, long changesAtLsn, long ddlCount, boolean ended) {
        static Mark parse(String text) {
            String[] parts = text.split(" ", -1);
            if (parts.length != 6) {
                throw new IllegalArgumentException(text);
            }
            long[] numbers = Arrays.stream(parts).mapToLong(Long::parseLong).toArray();
            return new Mark(numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5] == 1);
        }

        String text() {
            return commitLsn + " " + time + " " + changeLsn + " " + changesAtLsn + " " + ddlCount + " "
                    + (ended ? 1 : 0);
        }

        private boolean hasLaterChangeThan(Mark other) {
            return changeLsn == other.changeLsn
                    ? changesAtLsn > other.changesAtLsn
                    : Long.compareUnsigned(changeLsn, other.changeLsn) > 0;
        }
    }

    private static final long NO_TIME = 0;

    /** The mark that Kafka holds. It becomes null once its transaction has been repeated to the end. */
    private @Nullable Mark stored;
    /** The mark of the latest event since the last flush. It is null during a snapshot. */
    private @Nullable Mark latest;

    DuplicateDetector(Optional<Mark> stored) {
        this.stored = stored.orElse(null);
    }

    /**
     * Records the start of a transaction, and returns whether the event is new to Kafka. The methods for the other
     * events do the same.
     */
    boolean begin(Transaction transaction) {
        if (transaction.isSnapshot()) {
            requireMarkRepeated();
            latest = null;
            return true;
        }
        return beginAt(transaction.position(), ChronoUnit.MICROS.between(Instant.EPOCH, transaction.time()));
    }

    boolean change(WalPosition position) {
        Mark before = latest;
        if (before == null) {
            return true;
        }
        boolean later = Long.compareUnsigned(position.value(), before.changeLsn()) > 0;
        Mark now = new Mark(
                before.commitLsn(),
                before.time(),
                later ? position.value() : before.changeLsn(),
                later ? 1 : before.changesAtLsn() + 1,
                before.ddlCount(),
                false);
        latest = now;
        return stored == null || (continuesTransactionOf(stored) && now.hasLaterChangeThan(stored));
    }

    boolean ddl() {
        Mark before = requireNonNull(latest);
        latest = new Mark(
                before.commitLsn(),
                before.time(),
                before.changeLsn(),
                before.changesAtLsn(),
                before.ddlCount() + 1,
                false);
        return stored == null || (continuesTransactionOf(stored) && before.ddlCount() >= stored.ddlCount());
    }

    boolean commit() {
        Mark before = latest;
        if (before == null) {
            return true;
        }
        latest = new Mark(before.commitLsn(), before.time(), 0, 0, 0, true);
        boolean isNew = stored == null || continuesTransactionOf(stored);
        if (stored != null && isInTransactionOf(stored)) {
            stored = null;
        }
        return isNew;
    }

    boolean nonTransactionalMessage(WalPosition position) {
        beginAt(position, NO_TIME);
        return commit();
    }

    boolean sequence() {
        requireMarkRepeated();
        return true;
    }

    /** Records a flush, whose position covers every event so far. */
    void flush(WalPosition position) {
        if (stored != null && Long.compareUnsigned(position.value(), stored.commitLsn()) > 0) {
            requireMarkRepeated();
        }
        latest = null;
    }

    /** Returns the mark of the last event that Kafka will hold once all new events have been committed. */
    Optional<Mark> mark() {
        if (stored == null || latest == null || !continuesTransactionOf(stored)) {
            return Optional.ofNullable(stored == null ? latest : stored);
        }
        Mark rows = latest.hasLaterChangeThan(stored) ? latest : stored;
        long ddlCount = Math.max(latest.ddlCount(), stored.ddlCount());
        return Optional.of(
                new Mark(rows.commitLsn(), rows.time(), rows.changeLsn(), rows.changesAtLsn(), ddlCount, false));
    }

    private boolean beginAt(WalPosition position, long time) {
        latest = new Mark(position.value(), time, 0, 0, 0, false);
        if (stored != null && !isInTransactionOf(stored)) {
            int order = Long.compareUnsigned(position.value(), stored.commitLsn());
            // A message's LSN is the end of its WAL record, so a commit record may begin at the same LSN.
            if (order > 0 || (order == 0 && time != NO_TIME)) {
                requireMarkRepeated();
            }
        }
        return stored == null;
    }

    private boolean isInTransactionOf(Mark mark) {
        return latest != null && latest.commitLsn() == mark.commitLsn() && latest.time() == mark.time();
    }

    private boolean continuesTransactionOf(Mark mark) {
        return !mark.ended() && isInTransactionOf(mark);
    }

    /** Blocks if the stream has moved past the stored mark without repeating the marked transaction. */
    private void requireMarkRepeated() {
        if (stored != null) {
            throw PgtandemException.blocked(Problem.of(
                    "Kafka has records of a transaction that the source does not have, at "
                            + new WalPosition(stored.commitLsn()),
                    "The source has been restored, or has failed over to a server that was behind.",
                    "Drop the stream, and start a new one with another topic."));
        }
    }
}
