package org.pgtandem.kafka;

/** The names of the headers that every record has. Their values are ASCII text. */
public final class RecordHeaders {
    /** The stream's id. It stays the same across restarts, and differs for another stream or a re-created one. */
    public static final String STREAM = "pgtandem-stream";

    /**
     * The record's number in decimal. It is 0 for a stream's first record, and rises by one for each committed record
     * across all the stream's topics.
     */
    public static final String NUMBER = "pgtandem-number";

    private RecordHeaders() {}
}
