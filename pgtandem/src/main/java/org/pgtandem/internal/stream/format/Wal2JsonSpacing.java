package org.pgtandem.internal.stream.format;

/**
 * The white space of wal2json's format version 1. {@code pretty-print} puts each field on its own line, and keeps each
 * array on one line.
 */
record Wal2JsonSpacing(boolean pretty) {
    /**
     * The indentation of the document's fields. The next two are for an entry's fields, and for those of an object in
     * an entry.
     */
    static final int DOCUMENT = 1;

    static final int ENTRY = 3;
    static final int INNER = 4;

    /** Returns the text before an object's first value. */
    String first(String name, int depth) {
        return "{" + label(name, depth);
    }

    /** Returns the text between a value and the next field's value. */
    String next(String name, int depth) {
        return "," + label(name, depth);
    }

    String label(String name, int depth) {
        return line(depth) + "\"" + name + (pretty ? "\": " : "\":");
    }

    /** Returns the end of an object whose fields have this depth. */
    String end(int depth) {
        return line(depth - 1) + "}";
    }

    String separator() {
        return pretty ? ", " : ",";
    }

    String line(int depth) {
        return pretty ? "\n" + "\t".repeat(depth) : "";
    }

    /**
     * Returns a line break, also without {@code pretty-print} if a chunk ends here. wal2json sends each chunk as one
     * message, and pg_recvlogical ends each message with a newline.
     */
    String line(int depth, boolean endsChunk) {
        return endsChunk && !pretty ? "\n" : line(depth);
    }
}
