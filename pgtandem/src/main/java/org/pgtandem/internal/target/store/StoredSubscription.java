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
 * A subscription's row in {@code pgtandem.subscription}.
 *
 * @param id a random string, after which all that pgtandem creates on the source is named
 * @param publicationVersion a value that changes if someone replaces or alters the publication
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
    /** Where the subscription is in its life cycle. */
    public enum Phase {
        /**
         * The subscription is being set up, or its slot is being replaced. A slot may exist, but nothing depends on it.
         */
        CREATING,
        /** The slot exists, and the table set and the schema steps are stored. */
        RUNNING,
        /** This is the reverse subscription of a cutover whose outcome is not yet decided. */
        STANDBY,
        /** The target is the primary now, and nothing more is applied to it. */
        CUT_OVER,
        /** A drop has begun, and the only thing left to do is to finish it. */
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

    /** Returns whether a cutover prevents the subscription from running. */
    public boolean isDormant() {
        return phase == Phase.STANDBY || phase == Phase.CUT_OVER;
    }

    /**
     * Fails if the subscription is dormant or being dropped. Commands that need {@code run} to do their work call this
     * first.
     */
    public void requireActive() {
        requireNotDropping();
        if (isDormant()) {
            throw PgtandemException.refused(
                    "subscription " + Sql.literal(name)
                            + (phase == Phase.CUT_OVER
                                    ? " has been cut over"
                                    : " is the reverse subscription of an unfinished cutover"),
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

    /** Fails unless the connection is to the source for which the subscription was created. */
    public void requireSource(PgConnection connection) {
        if (!DatabaseIdentity.of(connection).equals(source)) {
            throw PgtandemException.refused(
                    "subscription " + Sql.literal(name) + " on this target belongs to another source",
                    "It was made for " + source.describe() + ".",
                    "Correct --source, or use another --name.");
        }
    }
}
