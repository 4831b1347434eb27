package org.pgtandem.output;

import org.pgtandem.internal.pg.Lsn;

/** A log sequence number (LSN), which is a byte position in the source's WAL. */
public record WalPosition(long value) implements Comparable<WalPosition> {
    @Override
    public int compareTo(WalPosition other) {
        return Long.compareUnsigned(value, other.value);
    }

    /** Returns the LSN as PostgreSQL writes it, such as {@code 0/155A950}. */
    @Override
    public String toString() {
        return new Lsn(value).toString();
    }
}
