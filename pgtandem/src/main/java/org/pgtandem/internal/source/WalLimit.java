package org.pgtandem.internal.source;

/**
 * Decides when a slot is given up under {@code --max-retained-wal}.
 *
 * <p>A slot that is already past the limit when we start is intact, and we are there to drain it. It is given up only if
 * it grows by a margin over the least that it has held since. The limit itself applies again once the slot is well below.
 */
final class WalLimit {
    /** The slot's restart point moves in steps, so even a slot that is being drained grows for a while. */
    private static final long SMALLEST_MARGIN_BYTES = 64 << 20;

    private final long limitBytes;
    private long ceilingBytes = Long.MAX_VALUE;

    /** @param limitBytes zero for none */
    WalLimit(long limitBytes) {
        this.limitBytes = limitBytes;
    }

    /** Call with each reading of the slot, in order. */
    boolean isExceededBy(long retainedBytes) {
        if (limitBytes == 0) {
            return false;
        }
        boolean isFirst = ceilingBytes == Long.MAX_VALUE;
        ceilingBytes = retainedBytes <= (isFirst ? limitBytes : limitBytes / 2)
                ? limitBytes
                : Math.min(ceilingBytes, retainedBytes + Math.max(SMALLEST_MARGIN_BYTES, limitBytes / 2));
        return retainedBytes > ceilingBytes;
    }
}
