package org.pgtandem.internal.check.inventory;

/**
 * A reason why the target is not meant to have an object, or its rows. {@code check}, {@code verify} and
 * {@code cutover} all print these descriptions.
 */
public enum Omission {
    NOT_CHOSEN("tables that --table does not choose"),
    EXCLUDED("relations that --exclude names"),
    REMOVED("tables that were removed from the subscription, or that a reverse subscription never had"),
    OTHER_SUBSCRIPTION("tables that another subscription replicates"),
    JOINING("tables that are still being added"),
    DEPENDENT("objects that depend on what is left out"),
    UNUSED_SEQUENCE("sequences of tables that are left out"),
    PARTIAL_VIEW("the rows of materialized views that read what is left out or filtered"),
    LARGE_OBJECTS("large objects, which --table does not bring along"),
    FILTERED_KEY("foreign keys that filtered rows may not satisfy"),
    NO_SCHEMA("objects that the target lacks, since it has its own schema (--no-schema)"),
    NO_SCHEMA_VIEW("the rows of materialized views, since the target has its own (--no-schema)"),
    NO_PRIVILEGES("default privileges (--no-privileges)"),
    OTHER_USERS("objects that the new primary had of its own, which a reverse subscription does not replicate"),
    PROVIDERS("objects that belong to the source's provider"),
    REPACK("the working objects of pg_repack"),
    PUBLISHING("publications and subscriptions"),
    INVALID_INDEX("indexes that are not valid"),
    SYSTEM_COLLATION("collations that were imported from the source's operating system"),
    EXTENSION_VERSION("members of extensions that the target has in another version or on another major version"),
    EXTENSION_ROWS("the rows of extensions' tables other than configuration, where the target has another version"),
    EXTENSION_SEQUENCE("the values of extensions' own sequences, which wait and cutover compare and set"),
    JOB_LOG("the rows of pg_cron's log, which each side's scheduler writes and which wait and cutover copy"),
    HELD_BACK("objects that are suspended until cutover or drop"),
    OURS("pgtandem's own schema, triggers and publications");

    private final String description;

    Omission(String description) {
        this.description = description;
    }

    /**
     * Returns whether the new primary will still lack something for this reason after a cutover, which deserves a
     * warning.
     */
    public boolean remainsAfterCutover() {
        return switch (this) {
            case HELD_BACK, JOINING, EXTENSION_SEQUENCE, JOB_LOG, OURS -> false;
            default -> true;
        };
    }

    /** Returns whether this reason applies only to relations, which are then listed without their type. */
    boolean appliesOnlyToRelations() {
        return switch (this) {
            case NOT_CHOSEN, EXCLUDED, REMOVED, OTHER_SUBSCRIPTION, JOINING -> true;
            case UNUSED_SEQUENCE, EXTENSION_ROWS, EXTENSION_SEQUENCE, JOB_LOG, PARTIAL_VIEW, NO_SCHEMA_VIEW -> true;
            default -> false;
        };
    }

    @Override
    public String toString() {
        return description;
    }
}
