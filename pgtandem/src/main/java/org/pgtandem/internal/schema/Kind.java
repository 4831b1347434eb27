package org.pgtandem.internal.schema;

/** The kinds of object in a model, in the order in which they are created unless a dependency says otherwise. */
public enum Kind {
    SCHEMA("SCHEMA"),
    EXTENSION("EXTENSION"),
    ENUM("TYPE"),
    LABEL(""),
    DOMAIN("DOMAIN"),
    RANGE("TYPE"),
    COMPOSITE("TYPE"),
    TABLE("TABLE"),
    COLUMN("COLUMN"),
    SEQUENCE("SEQUENCE"),
    /** The {@code OWNED BY} of a sequence. */
    SEQUENCE_OWNERSHIP(""),
    ROUTINE("ROUTINE"),
    /** A kind of which the model knows only the name, the owner and the dependencies, such as an operator or a cast. */
    OTHER(""),
    /** The default of a column or a domain. */
    DEFAULT(""),
    VIEW("VIEW"),
    MATERIALIZED_VIEW("MATERIALIZED VIEW"),
    INDEX("INDEX"),
    /** That a table inherits from another, or is a partition of it. */
    INHERITANCE(""),
    /** That a partition's index is attached to its parent's. */
    INDEX_ATTACHMENT(""),
    CONSTRAINT("CONSTRAINT"),
    TRIGGER("TRIGGER"),
    RULE("RULE"),
    POLICY("POLICY"),
    DEFAULT_PRIVILEGES("");

    /** The word that follows ALTER, DROP or COMMENT ON; empty if there is none. */
    final String keyword;

    Kind(String keyword) {
        this.keyword = keyword;
    }

    /** Whether an object of this kind holds no data, so that it can be dropped and created again from its definition. */
    boolean isRebuildable() {
        return switch (this) {
            case SCHEMA,
                    EXTENSION,
                    ENUM,
                    LABEL,
                    DOMAIN,
                    RANGE,
                    COMPOSITE,
                    TABLE,
                    COLUMN,
                    SEQUENCE,
                    OTHER,
                    DEFAULT_PRIVILEGES -> false;
            default -> true;
        };
    }

    public boolean isType() {
        return this == ENUM || this == DOMAIN || this == RANGE || this == COMPOSITE;
    }
}
