package org.pgtandem.internal.target.store;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.source.SourceOptions;
import org.pgtandem.internal.source.SourceSpec;
import org.pgtandem.internal.source.SubscriberKind;
import org.pgtandem.model.PgtandemException;

/**
 * A subscription's row.
 *
 * @param id random; all that we create on the source is named after it
 * @param publicationVersion what tells our publication from one that was replaced or altered
 */
public record StoredSubscription(
        String id,
        String name,
        Phase phase,
        DatabaseIdentity source,
        SubscriptionSettings settings,
        String publicationVersion,
        List<String> copiedOnce,
        List<String> warnings,
        List<String> waitingFor,
        boolean paused)
        implements SourceSpec {
    /** How far the subscription itself is. */
    public enum Phase {
        /** The intent is recorded, or the slot is being replaced. There may be a slot, but nothing depends on it. */
        CREATING,
        /** The slot, the list of tables and the schema's steps are stored. */
        RUNNING,
        /** The way back of a cutover that is not yet decided. */
        STANDBY,
        /** The target is the primary now, and nothing more is applied to it. */
        CUT_OVER,
        /** A drop has begun, and only a drop can follow. */
        DROPPING
    }

    @Override
    public SubscriberKind kind() {
        return SubscriberKind.SUBSCRIPTION;
    }

    @Override
    public SourceOptions sourceOptions() {
        return settings.source();
    }

    @Override
    public boolean isRunning() {
        return phase == Phase.RUNNING;
    }

    /** Whether a cutover keeps it from running. */
    public boolean isDormant() {
        return phase == Phase.STANDBY || phase == Phase.CUT_OVER;
    }

    /** Refuses a command that a run would have to carry out. */
    public void requireActive() {
        requireNotDropping();
        if (isDormant()) {
            throw PgtandemException.refused(
                    "subscription " + Sql.literal(name)
                            + (phase == Phase.CUT_OVER
                                    ? " has been cut over"
                                    : " is the way back of an unfinished cutover"),
                    null,
                    "See `pgtandem status`, with both --source and --target.");
        }
    }

    /** Returns the rest of this subscription's stored state, through a connection to its target. */
    public SubscriptionState state(PgConnection target) {
        return new SubscriptionState(target, id);
    }

    public void requireNotDropping() {
        if (phase == Phase.DROPPING) {
            throw PgtandemException.refused(
                    "subscription " + Sql.literal(name) + " is half dropped",
                    null,
                    "Finish with `pgtandem drop --yes`.");
        }
    }

    /** Refuses a source other than the one that the subscription was made for. */
    public void requireSource(PgConnection connection) {
        if (!DatabaseIdentity.of(connection).equals(source)) {
            throw PgtandemException.refused(
                    "subscription " + Sql.literal(name) + " on this target belongs to another source",
                    "It was made for " + source.describe() + ".",
                    "Correct --source, or use another --name.");
        }
    }
}
