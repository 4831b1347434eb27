package org.pgtandem.internal.source;

import java.util.Map;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;

/**
 * The snapshot of the source at the point where a new slot's stream begins. It is valid as long as the transaction of
 * {@link #reader} is open.
 */
public final class SlotSnapshot {
    private final Slot.Created slot;
    private final PgConnection reader;
    private final Publication publication;

    SlotSnapshot(Slot.Created slot, PgConnection reader, Publication publication) {
        this.slot = slot;
        this.reader = reader;
        this.publication = publication;
    }

    /** The position at which the stream begins. The snapshot sees exactly what committed before it. */
    public Lsn consistentPoint() {
        return slot.consistentPoint();
    }

    /** The name by which other sessions, such as pg_dump's, can import the snapshot. */
    public String name() {
        return slot.snapshot();
    }

    /** A connection whose open transaction sees the snapshot. */
    public PgConnection reader() {
        return reader;
    }

    /** Reads the {@link Publication#memberships} with which the stream begins. */
    public Map<Long, Long> memberships() {
        return publication.memberships();
    }

    /** Reads the {@link Publication#version} with which the stream begins. */
    public String publicationVersion() {
        return publication
                .version()
                .orElseThrow(() -> Failures.transientFailure("our publication was dropped while we set up"));
    }
}
