package org.pgtandem.engine;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Scope;
import org.pgtandem.connect.Side;
import org.pgtandem.connect.Sql;
import org.pgtandem.extension.BackgroundWork;
import org.pgtandem.extension.CronJobs;
import org.pgtandem.fence.Fence;
import org.pgtandem.fence.Holder;
import org.pgtandem.fence.Tidying;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.schema.CodeOwner;
import org.pgtandem.source.Ledger;
import org.pgtandem.source.Leftovers;
import org.pgtandem.state.Context;
import org.pgtandem.state.CutoverStore;
import org.pgtandem.state.FaultPoint;
import org.pgtandem.state.HeldBack;
import org.pgtandem.state.Leadership;
import org.pgtandem.state.SetAside;
import org.pgtandem.state.StepStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.StreamStore;
import org.pgtandem.state.SubscriptionStore;
import org.pgtandem.state.TableStore;

/** The steps of {@code drop}, and the lines that tell of them. Each can be repeated. */
final class Removal {
    static final String SESSION = "pgtandem drop";

    private final String name;
    private final Scope scope;
    private final boolean unfence;
    private final List<String> done = new ArrayList<>();

    Removal(String name, Scope scope, boolean unfence) {
        this.name = name;
        this.scope = scope;
        this.unfence = unfence;
    }

    List<String> done() {
        return List.copyOf(done);
    }

    /** Keeps runs and cutovers away for as long as the connection lasts. */
    void takeOver(Database target) {
        Leadership leadership = new Leadership(target, name);
        if (!leadership.takeSoon()) {
            throw running("Its session on the " + target.side() + " has pid "
                    + leadership.holder().orElse(0L) + ".");
        }
    }

    void keepCutoversOut(Database database) {
        if (!new Fence(database)
                .holdersNamed(name).stream()
                        .allMatch(holder -> CutoverStore.leadership(database, holder.subscription())
                                .takeSoon())) {
            throw PgtandemException.refused(
                    "a cutover is at work", null, "Let it finish, or end it with `pgtandem cutover --abort`.");
        }
    }

    /** The target's record goes last, so a drop that is cut short can be repeated. */
    void drop(Context context, StoredSubscription subscription, Database source, Database target) {
        Leftovers.endSessions(target, subscription.id());
        Leftovers.endSessions(source, subscription.id());
        new StreamStore(source).noteNamesake(name);
        new SubscriptionStore(target).markDropping(subscription.id());
        context.reached(FaultPoint.DROP_BEGUN);
        if (!subscription.settings().onlySequences()) {
            cleanSource(context, subscription, source.side());
        }
        cleanTarget(subscription, target);
    }

    void cleanTarget(StoredSubscription subscription, Database target) {
        String id = subscription.id();
        putBackSetAside(target, id);
        releaseHeldBack(target, id);
        BackgroundWork.startMaintenance(target, id);
        int unfinished = new TableStore(target, id).notReadyOids().size() + new StepStore(target, id).count();
        if (subscription.settings().noOwner()) {
            CodeOwner.drop(target, id).ifPresent(outcome -> done.add(target.side() + ": " + outcome));
        }
        new SubscriptionStore(target).delete(id);
        done.add(target.side() + ": removed the subscription's state; the replicated schema and rows stay"
                + (unfinished > 0 ? ", but their copy was not complete" : ""));
    }

    /** @param original the words that name the target which has the slot */
    void cleanCopyOfTarget(StoredSubscription subscription, Database target, String original) {
        cleanTarget(subscription, target);
        done.add("source: left as it is, because this target is a copy, and slot " + subscription.objectName()
                + " belongs to " + original + "; if that one is gone, run drop again with it as --target");
    }

    /** For a target that is out of reach or has lost its record. The source knows it only by the words that named it. */
    void cleanOrphans(Context context, Database source) {
        for (Ledger.Subscriber subscriber : Ledger.subscribers(source)) {
            if (!subscriber.name().equals(name)
                    || !subscriber.target().equals(context.target().toString())) {
                continue;
            }
            StoredSubscription orphan = StoredSubscription.knownOnlyBy(subscriber.id(), name);
            if (source.holds(
                    "SELECT active FROM pg_replication_slots WHERE slot_name = ? AND database = current_database()",
                    orphan.objectName())) {
                throw running("Its slot on the " + source.side() + " is in use.");
            }
            cleanSource(context, orphan, source.side());
        }
    }

    /** Gives up the claims that pass a test, except that a fenced source stays so unless the user has said otherwise. */
    void releaseFence(Database database, Predicate<Holder> ours) {
        Fence fence = new Fence(database);
        List<Holder> released = fence.release(
                holder -> holder.name().equals(name) && ours.test(holder) && (unfence || !holder.closesSource()));
        if (fence.holdersNamed(name).stream().anyMatch(ours)) {
            done.add(database.side() + ": the fence stays; `pgtandem drop --yes --unfence` lifts it");
        } else if (released.stream().anyMatch(Holder::isRaised) && !fence.isUp()) {
            done.add(database.side() + ": lifted the fence");
        }
        Tidying.removeFence(database);
    }

    private void putBackSetAside(Database target, String id) {
        SetAside aside = new SetAside(target, id);
        aside.all().forEach(entry -> done.add(target.side() + ": put back " + entry.what() + ", which was set aside"));
        aside.restore(() -> {});
        aside.validate(false).forEach(problem -> done.add(target.side() + ": " + problem));
    }

    /** Nothing tells whether the database is to be a primary or a copy, and a job that runs twice cannot be undone. */
    void notePausedJobs(Database database) {
        new CronJobs(database).pausedNote().ifPresent(note -> done.add(database.side() + ": " + note));
    }

    private void releaseHeldBack(Database target, String id) {
        HeldBack held = new HeldBack(target, id);
        if (held.count() > 0) {
            done.add(target.side() + ": put back the foreign keys, triggers and rules that were held back");
        }
        held.end();
        held.release().forEach(problem -> done.add(target.side() + ": " + problem));
    }

    /** @param side what the user calls the database; a way back's source is the given target */
    private void cleanSource(Context context, StoredSubscription subscription, Side side) {
        try (Scope cleaning = scope.child()) {
            Database source = cleaning.open(context.source(), Context.sessionPrefix(subscription.id()) + "drop");
            Leftovers.endSessions(source, subscription.id());
            new Watchdog(subscription).startOnSource(cleaning, context.source());
            Leftovers.removeFromSource(source, subscription, context.faults())
                    .forEach(line -> done.add(side + line.substring(line.indexOf(':'))));
        }
    }

    private PgtandemException running(String detail) {
        return PgtandemException.refused(
                "subscription " + Sql.literal(name) + " is running",
                detail,
                "Stop `pgtandem run` and its standbys first.");
    }
}
