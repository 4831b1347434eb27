package org.pgtandem.internal.target.store;

/**
 * Why a table is joining or leaving the publication. Tables with the same cause are handled together.
 *
 * @param stored its form in {@code pgtandem.tables.request}: a request's number, which is positive, or a negated xid, or zero
 */
public record TransitCause(long stored) implements Comparable<TransitCause> {
    /** The run's own decision. */
    public static final TransitCause RUN = new TransitCause(0);

    /** A user's command, by the number that the {@link RequestStore} gave it. */
    public static TransitCause ofRequest(long number) {
        return new TransitCause(number);
    }

    /** DDL in the source transaction with this xid. */
    public static TransitCause ofDdl(int xid) {
        return new TransitCause(-Integer.toUnsignedLong(xid));
    }

    public boolean isRequest() {
        return stored > 0;
    }

    /** DDL comes first, then the run's own decisions, then requests in the order in which they were made. */
    @Override
    public int compareTo(TransitCause other) {
        return Long.compare(stored, other.stored);
    }
}
