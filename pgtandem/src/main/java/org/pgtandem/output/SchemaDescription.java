package org.pgtandem.output;

import java.util.List;

/**
 * One part of the description of the streamed schema as of the stream's start, from which {@code TopicSink} creates that
 * schema. Only the library implements this interface, and later releases may add methods.
 */
public interface SchemaDescription {
    /** Returns the position at which the stream starts. */
    WalPosition position();

    /** Returns whether a description begins here. It replaces any earlier one, which was then not finished. */
    boolean isFirst();

    /** Returns whether the description ends here. After a crash, it may instead end at the first event of another kind. */
    boolean isLast();

    /** Returns this part's entries, of the same form as in {@link SchemaChange#model}. */
    List<String> model();
}
