package org.pgtandem.decode;

/** Ends a {@link ParkWriter} whose segment would take the parked changes past their limit. That segment is not stored. */
public final class ParkingFull extends RuntimeException {
    private static final long serialVersionUID = 1;

    ParkingFull() {
        super("the parked changes have reached their limit");
    }
}
