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
final class Replay {
    /**
     * Identifies an event within the stream.
     *
     * @param place the transaction's commit LSN, or the LSN of a non-transactional message
     * @param time the commit time in microseconds, which distinguishes the transaction from another at the same LSN
     *     after a failover
     * @param change the LSN of the transaction's latest row, truncation or message
     * @param ties how many events so far have that LSN; rows of one COPY can share one
     * @param commands how many DDL events the transaction has had so far; these have no LSN
     * @param whole whether the transaction has ended
     */
    record Mark(long place, long time, long change, long ties, long commands, boolean whole) {
        static Mark parse(String text) {
            String[] parts = text.split(" ", -1);
            if (parts.length != 6) {
                throw new IllegalArgumentException(text);
            }
            long[] numbers = Arrays.stream(parts).mapToLong(Long::parseLong).toArray();
            return new Mark(numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5] == 1);
        }

        String text() {
            return place + " " + time + " " + change + " " + ties + " " + commands + " " + (whole ? 1 : 0);
        }

        private boolean hasLaterChangeThan(Mark other) {
            return change == other.change ? ties > other.ties : Long.compareUnsigned(change, other.change) > 0;
        }
    }

    private static final long NO_TIME = 0;

    /** The mark that Kafka holds. It becomes null once its transaction has been repeated to the end. */
    private @Nullable Mark stored;
    /** The mark of the latest event since the last flush. It is null during a snapshot. */
    private @Nullable Mark latest;

    Replay(Optional<Mark> stored) {
        this.stored = stored.orElse(null);
    }

    /**
     * Records the start of a transaction, and returns whether the event is new to Kafka. The methods for the other
     * events do the same.
     */
    boolean begin(Transaction transaction) {
        if (transaction.isSnapshot()) {
            requirePassed();
            latest = null;
            return true;
        }
        return enter(transaction.position(), ChronoUnit.MICROS.between(Instant.EPOCH, transaction.time()));
    }

    boolean change(WalPosition position) {
        Mark before = latest;
        if (before == null) {
            return true;
        }
        boolean later = Long.compareUnsigned(position.value(), before.change()) > 0;
        Mark now = new Mark(
                before.place(),
                before.time(),
                later ? position.value() : before.change(),
                later ? 1 : before.ties() + 1,
                before.commands(),
                false);
        latest = now;
        return stored == null || (goesOn(stored) && now.hasLaterChangeThan(stored));
    }

    boolean ddl() {
        Mark before = requireNonNull(latest);
        latest = new Mark(before.place(), before.time(), before.change(), before.ties(), before.commands() + 1, false);
        return stored == null || (goesOn(stored) && before.commands() >= stored.commands());
    }

    boolean commit() {
        Mark before = latest;
        if (before == null) {
            return true;
        }
        latest = new Mark(before.place(), before.time(), 0, 0, 0, true);
        boolean isNew = stored == null || goesOn(stored);
        if (stored != null && isInside(stored)) {
            stored = null;
        }
        return isNew;
    }

    boolean messageAlone(WalPosition position) {
        enter(position, NO_TIME);
        return commit();
    }

    boolean sequence() {
        requirePassed();
        return true;
    }

    /** Records a flush, whose position covers every event so far. */
    void flush(WalPosition position) {
        if (stored != null && Long.compareUnsigned(position.value(), stored.place()) > 0) {
            requirePassed();
        }
        latest = null;
    }

    /** Returns the mark of the last event that Kafka will hold once all new events have been committed. */
    Optional<Mark> mark() {
        if (stored == null || latest == null || !goesOn(stored)) {
            return Optional.ofNullable(stored == null ? latest : stored);
        }
        Mark rows = latest.hasLaterChangeThan(stored) ? latest : stored;
        long commands = Math.max(latest.commands(), stored.commands());
        return Optional.of(new Mark(rows.place(), rows.time(), rows.change(), rows.ties(), commands, false));
    }

    private boolean enter(WalPosition position, long time) {
        latest = new Mark(position.value(), time, 0, 0, 0, false);
        if (stored != null && !isInside(stored)) {
            int order = Long.compareUnsigned(position.value(), stored.place());
            // A message's LSN is the end of its WAL record, so a commit record may begin at the same LSN.
            if (order > 0 || (order == 0 && time != NO_TIME)) {
                requirePassed();
            }
        }
        return stored == null;
    }

    private boolean isInside(Mark mark) {
        return latest != null && latest.place() == mark.place() && latest.time() == mark.time();
    }

    private boolean goesOn(Mark mark) {
        return !mark.whole() && isInside(mark);
    }

    /** Blocks if the stream has moved past the stored mark without repeating the marked transaction. */
    private void requirePassed() {
        if (stored != null) {
            throw PgtandemException.blocked(Problem.of(
                    "Kafka has records of a transaction that the source does not have, at "
                            + new WalPosition(stored.place()),
                    "The source has been restored, or has failed over to a server that was behind.",
                    "Drop the stream, and start a new one with another topic."));
        }
    }
}
