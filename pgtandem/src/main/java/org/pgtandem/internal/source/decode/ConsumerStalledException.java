package org.pgtandem.internal.source.decode;

/**
 * Ends a slot's reader because the consumer has stopped taking deliveries. See {@link ChangeQueue#stopReaderWhenStalled}.
 */
public final class ConsumerStalledException extends RuntimeException {
    private static final long serialVersionUID = 1;

    ConsumerStalledException() {
        super("the consumer has stalled", null, false, false);
    }
}
