package org.pgtandem.output;

/**
 * The state of a sequence, read shortly before this point in the stream. Only the library implements this interface,
 * and later releases may add methods.
 */
public interface SequenceState {
    String schema();

    String name();

    long lastValue();

    /** Returns the sequence's {@code is_called} flag, which is true if {@link #lastValue} has already been used. */
    boolean isCalled();

    WalPosition position();
}
