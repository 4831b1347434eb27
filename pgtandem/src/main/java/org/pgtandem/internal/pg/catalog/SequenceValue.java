package org.pgtandem.internal.pg.catalog;

/** A sequence's state: its last value, and whether that has been handed out. */
public record SequenceValue(long last, boolean called) {
    /** Whether it would hand out a value that the other has passed. */
    public boolean isBehind(SequenceValue other, boolean ascending) {
        return last == other.last ? !called && other.called : (last < other.last) == ascending;
    }
}
