package org.pgtandem.internal.pg;

/** A log sequence number, which is a position in the source's WAL. */
public record Lsn(long value) implements Comparable<Lsn> {
    /** A regular expression for the result of {@link #toString}. */
    public static final String PATTERN = "[0-9A-F]{1,8}/[0-9A-F]{1,8}";

    public static final Lsn ZERO = new Lsn(0);

    public static final Lsn GREATEST = new Lsn(-1);

    public static Lsn parse(String text) {
        int slash = text.indexOf('/');
        return new Lsn(
                Long.parseLong(text.substring(0, slash), 16) << 32 | Long.parseLong(text.substring(slash + 1), 16));
    }

    public Lsn next() {
        return new Lsn(value + 1);
    }

    public boolean isAfter(Lsn other) {
        return compareTo(other) > 0;
    }

    @Override
    public int compareTo(Lsn other) {
        return Long.compareUnsigned(value, other.value);
    }

    @Override
    public String toString() {
        // Output formats print an LSN for each transaction, so write upper-case digits directly instead of converting
        // them.
        StringBuilder text = new StringBuilder(17);
        appendHex(text, value >>> 32);
        appendHex(text.append('/'), value & 0xFFFFFFFFL);
        return text.toString();
    }

    private static void appendHex(StringBuilder text, long number) {
        if (number >= 16) {
            appendHex(text, number >>> 4);
        }
        text.append("0123456789ABCDEF".charAt((int) (number & 15)));
    }
}
