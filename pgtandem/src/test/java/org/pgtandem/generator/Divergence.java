package org.pgtandem.generator;

/** A guarantee that was broken while a script was played. */
final class Divergence extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** What went wrong. A shrunk script must fail with the same kind as the original. */
    enum Kind {
        ROWS,
        SCHEMA,
        SEQUENCES,
        PART_OF_A_TRANSACTION,
        SEQUENCE_BEHIND,
        BLOCKED,
        STUCK,
        FAILED,
        VERIFY,
        SOURCE_HARMED
    }

    final Kind kind;

    Divergence(Kind kind, String detail) {
        super(kind + ": " + detail);
        this.kind = kind;
    }
}
