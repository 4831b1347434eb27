package org.pgtandem.state;

/** The places between two durable steps. A test kills the process at each, and the next run must go on. */
public enum FaultPoint {
    INTENT_STORED,
    SUBSCRIBER_REGISTERED,
    IDENTITY_SET,
    PUBLICATION_CREATED,
    SLOT_CREATED,
    ROLES_CREATED,
    TABLES_LISTED,
    DEFINITIONS_CREATED,
    COPY_BEGUN,
    RANGE_COPIED,
    ROWS_LOADED,
    INDEX_BUILT,
    KEPT_CHANGES_APPLIED,
    TABLE_READY,
    STEP_FINISHED,
    BATCH_WRITTEN,
    BATCH_COMMITTED,
    REQUEST_TAKEN,
    TABLE_PUBLISHED,
    TABLE_PUBLISHED_AGAIN,
    TABLE_ADMITTED,
    TABLE_UNPUBLISHED,
    DROP_BEGUN,
    SLOT_DROPPED,
    SOURCE_CLEANED
}
