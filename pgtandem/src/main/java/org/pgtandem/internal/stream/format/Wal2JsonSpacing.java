package org.pgtandem.internal.stream.format;

/** The white space of version 1. {@code pretty-print} gives each field a line, and keeps each array on one. */
record Wal2JsonSpacing(boolean pretty) {
    /** How far the fields of the document, of an entry, and of an object in an entry are indented. */
    static final int DOCUMENT = 1;

    static final int ENTRY = 3;
    static final int INNER = 4;

    /** What goes before an object's first value. */
    String first(String name, int depth) {
        return "{" + label(name, depth);
    }

    /** What goes between a value and the next field's. */
    String next(String name, int depth) {
        return "," + label(name, depth);
    }

    String label(String name, int depth) {
        return line(depth) + "\"" + name + (pretty ? "\": " : "\":");
    }

    /** The end of an object whose fields have this depth. */
    String end(int depth) {
        return line(depth - 1) + "}";
    }

    String separator() {
        return pretty ? ", " : ",";
    }

    String line(int depth) {
        return pretty ? "\n" + "\t".repeat(depth) : "";
    }

    /** A chunk is a message of wal2json's, and pg_recvlogical ends each with a newline. */
    String line(int depth, boolean endsChunk) {
        return endsChunk && !pretty ? "\n" : line(depth);
    }
}
