package org.pgtandem.internal.source;

/**
 * Decides when a slot is dropped under {@code --max-retained-wal}.
 *
 * <p>A slot that is already past the limit when we start is still intact, and we are about to drain it. Such a slot is
 * dropped only if it grows by a margin over the least that it has retained since we started. The limit itself applies
 * again once the slot is down to half of the limit.
 */
final class WalLimit {
    /** The slot's {@code restart_lsn} moves in steps, so even a slot that is being drained grows for a while. */
    private static final long SMALLEST_MARGIN_BYTES = 64 << 20;

    private final long limitBytes;
    private long ceilingBytes = Long.MAX_VALUE;

    /**
     * Creates the limit.
     *
     * @param limitBytes zero for no limit
     */
    WalLimit(long limitBytes) {
        this.limitBytes = limitBytes;
    }

    /**
     * Returns whether the slot must be dropped. The answer depends on earlier readings, so call this with each reading
     * of the slot, in order.
     */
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
