package org.pgtandem.internal.target.store;

import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;

/**
 * A subscription's row.
 *
 * @param id random; all that we create on the source is named after it
 * @param publicationVersion what tells our publication from one that was replaced or altered
 * @param isStream whether its changes go to an output plugin, and not to a target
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
        boolean paused,
        boolean isStream) {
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

    public static String newId() {
        return HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong());
    }

    /** For removing from the source what is named after an id, when the row itself is out of reach. */
    public static StoredSubscription knownOnlyBy(String id, String name) {
        return new StoredSubscription(
                id,
                name,
                Phase.DROPPING,
                new DatabaseIdentity("", 0),
                SubscriptionSettings.of(RunOptions.defaults()),
                "",
                List.of(),
                List.of(),
                List.of(),
                false,
                false);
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

    /** The name of the slot and of the publication. */
    public String objectName() {
        return "pgtandem_" + id;
    }

    /** What a message calls the side that gets the changes. */
    public String receiver() {
        return isStream ? "output" : "target";
    }

    /** What the user can do about changes that cannot be read any more. */
    public String wayPastGap() {
        return isStream
                ? "Run `pgtandem drop --yes`, and start the stream again with an empty output."
                : "Run `pgtandem resync --all`, which copies every table again while the target stays readable.";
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
        DatabaseIdentity found = DatabaseIdentity.of(connection);
        if (!found.system().equals(source.system()) || found.database() != source.database()) {
            throw PgtandemException.refused(
                    "subscription " + Sql.literal(name) + " on this target belongs to another source",
                    "It was made for the database with OID " + source.database()
                            + " in the cluster with system identifier " + source.system() + ".",
                    "Correct --source, or use another --name.");
        }
    }
}
