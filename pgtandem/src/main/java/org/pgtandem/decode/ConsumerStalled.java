package org.pgtandem.decode;

/** Ends a slot's reader because the consumer has stopped taking deliveries. See {@link Handoff#leaveWhenStalled}. */
public final class ConsumerStalled extends RuntimeException {
    private static final long serialVersionUID = 1;

    ConsumerStalled() {
        super("the consumer has stalled", null, false, false);
    }
}
