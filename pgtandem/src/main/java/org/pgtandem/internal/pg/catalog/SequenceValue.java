package org.pgtandem.internal.pg.catalog;

/** A sequence's {@code last_value} and {@code is_called}. */
public record SequenceValue(long last, boolean called) {
    /** Returns whether a sequence in this state would return a value that one in the other state has already passed. */
    public boolean isBehind(SequenceValue other, boolean ascending) {
        return last == other.last ? !called && other.called : (last < other.last) == ascending;
    }
}
