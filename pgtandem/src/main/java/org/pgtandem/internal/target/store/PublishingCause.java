package org.pgtandem.internal.target.store;

/**
 * Says why a table is joining or leaving the publication. Tables with the same cause are handled together.
 *
 * @param stored the value in {@code pgtandem.tables.request}: a request's number, which is positive, or a negated xid,
 *     or zero
 */
public record PublishingCause(long stored) implements Comparable<PublishingCause> {
    /** The cause when {@code run} made the decision by itself. */
    public static final PublishingCause RUN = new PublishingCause(0);

    /** Returns the cause for a user's command, given the number of its request in the {@link RequestStore}. */
    public static PublishingCause ofRequest(long number) {
        return new PublishingCause(number);
    }

    /** Returns the cause for DDL in the source transaction with this xid. */
    public static PublishingCause ofDdl(int xid) {
        return new PublishingCause(-Integer.toUnsignedLong(xid));
    }

    public boolean isRequest() {
        return stored > 0;
    }

    /** Sorts DDL first, then the decisions of {@code run}, then requests in the order in which they were made. */
    @Override
    public int compareTo(PublishingCause other) {
        return Long.compare(stored, other.stored);
    }
}
