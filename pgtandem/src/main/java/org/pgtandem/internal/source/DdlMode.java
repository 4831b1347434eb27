package org.pgtandem.internal.source;

/** How a subscription learns of changes to the source's schema. */
public enum DdlMode {
    /** Event triggers put each statement into the stream. */
    CAPTURED,
    /** Event triggers are not allowed, so changes are found by reading the catalog. */
    INFERRED,
    OFF
}
