package org.pgtandem.internal.source;

import java.util.Locale;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.target.store.PositionStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.Problem;

/** Whether the stream can still be trusted, and can be read without harming the source. */
public final class SlotContinuity {
    /** Splits the list of standbys into its names. */
    private static final Pattern STANDBY = Pattern.compile("\"((?:[^\"]|\"\")*)\"|([^\\s,()\"]+)");

    private SlotContinuity() {}

    /** @param position reads the target's position; it is called after the slot was read, since both only grow */
    public static Optional<Problem> problem(
            PgConnection source, StoredSubscription subscription, Supplier<Lsn> position) {
        return gap(source, subscription, position).or(() -> synchronousStandby(source));
    }

    /** All that can be told without reading the slot. A gap that is about to be passed is no problem. */
    public static Optional<Problem> problemOfTarget(
            PgConnection source, PgConnection target, StoredSubscription subscription) {
        SubscriptionState stored = subscription.state(target);
        PositionStore positions = stored.position();
        return gap(source, subscription, stored.parked()::received)
                .or(() -> behind(
                        source, subscription, positions.read().lastCommit().before()))
                .filter(unused -> !stored.requests().has(RequestStore.Kind.ALL)
                        && new SubscriptionStore(target).isRunningOn(subscription))
                .or(() -> synchronousStandby(source));
    }

    /** Those of the {@link #problem}s that mean changes are lost, so that only a new slot helps. */
    public static Optional<Problem> gap(PgConnection source, StoredSubscription subscription, Supplier<Lsn> position) {
        Slot slot = new Slot(source, subscription);
        Optional<Slot.State> state = slot.state();
        return slot.problem(state, position.get())
                .or(() -> new Publication(source, subscription).problem(subscription.publicationVersion()));
    }

    /** A change of history that shows at a glance, until the source has written as much again. */
    public static Optional<Problem> behind(PgConnection source, StoredSubscription subscription, Lsn read) {
        Lsn end = Lsn.parse(source.queryString("SELECT pg_current_wal_insert_lsn()::text"));
        return read.isAfter(end)
                ? Optional.of(
                        changedHistory(subscription, "Its WAL ends before " + read + ", up to which we have read"))
                : Optional.empty();
    }

    public static Problem changedHistory(StoredSubscription subscription, String evidence) {
        return Problem.of(
                "the source's history has changed, and the " + subscription.receiver() + " is ahead of it",
                evidence + ". It has failed over to a standby that was behind, or was restored from a backup.",
                subscription.wayPastGap());
    }

    /** A name or an address can lead to a standby for as long as a failover takes. */
    public static void requirePrimary(PgConnection source) {
        if (source.queryBoolean("SELECT pg_is_in_recovery()")) {
            throw Failures.transientFailure(
                    "the source is a standby now; list all its servers in --source, or promote this one");
        }
    }

    /** The application's commits would wait for us, and count as safe on a standby that is none. */
    public static Optional<Problem> synchronousStandby(PgConnection source) {
        String setting = source.queryString("SELECT current_setting('synchronous_standby_names')");
        boolean namesUs = STANDBY.matcher(setting)
                .results()
                .map(name -> name.group(name.group(1) == null ? 2 : 1))
                .anyMatch(name ->
                        name.equals("*") || name.toLowerCase(Locale.ROOT).startsWith("pgtandem"));
        return namesUs
                ? Optional.of(Problem.of(
                        "synchronous_standby_names on the source would make pgtandem a synchronous standby",
                        "It is " + Sql.literal(setting) + ", so the application's commits could wait for us.",
                        "List the real standbys by name in that setting, and reload the source."))
                : Optional.empty();
    }
}
