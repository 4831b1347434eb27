package org.pgtandem.internal.source;

/** How a subscription learns of changes to the source's schema. */
public enum DdlMode {
    /** Event triggers put each statement into the stream. */
    CAPTURED,
    /** Event triggers are not allowed, so new tables and columns are taken from the catalog. */
    INFERRED,
    OFF
}
