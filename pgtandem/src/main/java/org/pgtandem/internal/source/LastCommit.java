package org.pgtandem.internal.source;

import java.time.Instant;
import java.time.temporal.ChronoUnit;
import org.pgtandem.internal.pg.Lsn;

/**
 * Identifies the last transaction that was consumed from the stream. A source that has a commit at this LSN and
 * microsecond has the history that we read, up to that commit. LSNs and timeline ids alone do not prove this, because a
 * different history can reuse them.
 *
 * @param from the commit record begins at or after this LSN
 * @param before the commit record begins before this LSN
 * @param micros the commit time; zero if nothing has committed since the stream began, which it did at {@code before}
 */
public record LastCommit(Lsn from, Lsn before, long micros) {
    /** Matches {@link #toString}. */
    public static final String PATTERN = Lsn.PATTERN + "," + Lsn.PATTERN + ",[0-9]{1,18}";

    public static LastCommit of(Lsn from, Lsn before, Instant time) {
        // ChronoUnit counts in nanoseconds, which overflow in 2262, and a replayed commit can have any timestamp.
        return new LastCommit(from, before, Math.max(0, time.getEpochSecond() * 1_000_000 + time.getNano() / 1000));
    }

    public static LastCommit none(Lsn start) {
        return new LastCommit(start, start, 0);
    }

    public static LastCommit parse(String text) {
        String[] parts = text.split(",", -1);
        return new LastCommit(Lsn.parse(parts[0]), Lsn.parse(parts[1]), Long.parseLong(parts[2]));
    }

    public boolean isNone() {
        return micros == 0;
    }

    public Instant time() {
        return Instant.EPOCH.plus(micros, ChronoUnit.MICROS);
    }

    @Override
    public String toString() {
        return from + "," + before + "," + micros;
    }
}
