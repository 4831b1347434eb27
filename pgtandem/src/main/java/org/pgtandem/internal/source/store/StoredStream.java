package org.pgtandem.internal.source.store;

import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.source.SourceOptions;
import org.pgtandem.internal.source.SourceSpec;
import org.pgtandem.internal.source.SubscriberKind;
import org.pgtandem.model.PgtandemException;

/**
 * A stream's row on the source.
 *
 * @param source the database from which the row was read
 * @param startCount how often the stream has been started. A process can tell from it that another process has run the
 *     stream meanwhile
 * @param snapshotBegun whether any existing row may have been delivered
 * @param sameNameSubscriptionDropped whether a subscription of the same name has been dropped while the stream existed
 */
public record StoredStream(
        String id,
        String name,
        Phase phase,
        DatabaseIdentity source,
        SourceOptions sourceOptions,
        String publicationVersion,
        boolean snapshot,
        boolean temporary,
        long startCount,
        boolean snapshotBegun,
        boolean sameNameSubscriptionDropped)
        implements SourceSpec {

    /** The stages of a stream's life. Their names are stored. */
    public enum Phase {
        /** The intent is recorded. There may be a slot, but nothing depends on it. */
        CREATING,
        /** The slot and the list of tables exist, and the output may have received events. */
        RUNNING,
        /** A drop has begun, and only a drop can follow. */
        DROPPING
    }

    @Override
    public SubscriberKind kind() {
        return SubscriberKind.STREAM;
    }

    @Override
    public boolean isRunning() {
        return phase == Phase.RUNNING;
    }

    public void requireNotDropping() {
        if (phase == Phase.DROPPING) {
            throw PgtandemException.refused(
                    "stream " + Sql.literal(name) + " is half dropped", null, "Finish with `pgtandem drop --yes`.");
        }
    }

    /** Refuses a new connection that has reached a different database from the one in which this row was read. */
    public void requireSource(PgConnection connection) {
        if (!DatabaseIdentity.of(connection).equals(source)) {
            throw PgtandemException.refused(
                    "stream " + Sql.literal(name) + " belongs to another source",
                    "It was made for " + source.describe() + ".",
                    "Correct --source, or use another --name.");
        }
    }
}
