package org.pgtandem.internal.subscription.parking;

/** Ends a {@link ParkWriter} whose segment would take the parked changes past their limit. That segment is not stored. */
public final class ParkingFullException extends RuntimeException {
    private static final long serialVersionUID = 1;

    ParkingFullException() {
        super("the parked changes have reached their limit");
    }
}
