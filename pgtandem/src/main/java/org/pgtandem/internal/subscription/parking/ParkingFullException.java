package org.pgtandem.internal.subscription.parking;

/**
 * Thrown by a {@link ParkWriter} when its segment would make the parked changes exceed their limit. That segment is not
 * stored.
 */
public final class ParkingFullException extends RuntimeException {
    private static final long serialVersionUID = 1;

    ParkingFullException() {
        super("the parked changes have reached their limit");
    }
}
