package org.pgtandem.internal.subscription.command;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.fence.FenceClaim;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.subscription.EndpointCheck;
import org.pgtandem.internal.target.store.CutoverStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * The {@code drop} command. After a cutover it removes the subscriptions in both directions, in whichever order the
 * databases are given.
 */
public final class SubscriptionDrop {
    private final CommandContext context;
    private final String name;
    private final PgConnection source;
    private final PgConnection target;
    private final DropSteps dropSteps;

    private SubscriptionDrop(CommandContext context, PgConnection source, PgConnection target, DropSteps dropSteps) {
        this.context = context;
        this.name = context.name();
        this.source = source;
        this.target = target;
        this.dropSteps = dropSteps;
    }

    /** Drops the subscription, and returns a line for each thing that was removed or undone. */
    public static List<String> drop(CommandContext context, Scope scope, boolean unfence) {
        DropSteps dropSteps = new DropSteps(context.name(), scope, unfence);
        List<Problem> unreachable = new ArrayList<>();
        Optional<PgConnection> target = connect(scope, context.target(), unreachable);
        Optional<PgConnection> source = connect(scope, context.source(), unreachable);
        if (source.isPresent() && target.isPresent()) {
            new SubscriptionDrop(context, source.get(), target.get(), dropSteps).run();
        } else {
            PgConnection reachable = target.or(() -> source)
                    .orElseThrow(() -> new PgtandemException(PgtandemException.Kind.FAILED, unreachable.get(0), null));
            new OneSidedDrop(context, reachable, dropSteps, unfence).run(unreachable.get(0));
        }
        Stream.concat(source.stream(), target.stream()).forEach(dropSteps::reportPausedJobs);
        return dropSteps.outputLines();
    }

    private static Optional<PgConnection> connect(Scope scope, Endpoint endpoint, List<Problem> unreachable) {
        try {
            return Optional.of(scope.open(endpoint, DropSteps.APPLICATION_NAME));
        } catch (DatabaseException failure) {
            unreachable.add(Failures.unreachable(endpoint, failure));
            return Optional.empty();
        }
    }

    private void run() {
        dropSteps.takeLeaderLock(target);
        Optional<StoredSubscription> forward = new SubscriptionStore(target).find(name);
        Optional<EndpointCheck> ownership =
                forward.map(subscription -> new EndpointCheck(context, subscription, source, target));
        ownership.ifPresent(EndpointCheck::requireSourceToDrop);
        Optional<String> original = ownership.flatMap(EndpointCheck::originalTarget);
        if (original.isPresent()) {
            dropSteps.cleanCopyOfTarget(forward.orElseThrow(), target, original.get());
            return;
        }
        if (hasCutoverWith(source, target) || hasCutoverWith(target, source)) {
            dropReverse();
        }
        forward.ifPresentOrElse(
                subscription -> dropSteps.drop(context, subscription, source, target),
                () -> dropSteps.cleanOrphans(context, source));
        // The cutover's records are removed last, because a repeated drop needs them to find the other direction.
        removeCutoverRecords(source, target);
        removeCutoverRecords(target, source);
    }

    /**
     * Returns whether a database has a record of a cutover with the other database. Without such a record, a
     * subscription of the same name there is unrelated, and must not be dropped.
     */
    private boolean hasCutoverWith(PgConnection connection, PgConnection other) {
        return new CutoverStore(connection, name).findFrom(() -> other).isPresent()
                || new Fence(connection).claimsNamed(name).stream().anyMatch(hasPeer(other))
                || new SubscriptionStore(connection)
                        .find(name)
                        .filter(found -> found.phase() == StoredSubscription.Phase.STANDBY)
                        .isPresent();
    }

    private void dropReverse() {
        dropSteps.takeCutoverLocks(source);
        dropSteps.takeCutoverLocks(target);
        Optional<StoredSubscription> reverse = new SubscriptionStore(source)
                .find(name)
                .filter(found -> found.source().equals(DatabaseIdentity.of(target)));
        if (reverse.isPresent()) {
            dropSteps.takeLeaderLock(source);
            dropSteps.drop(context.reversed(), reverse.get(), target, source);
        } else {
            dropSteps.cleanOrphans(context.reversed(), target);
        }
    }

    private void removeCutoverRecords(PgConnection connection, PgConnection other) {
        dropSteps.releaseFence(connection, hasPeer(other));
        CutoverStore store = new CutoverStore(connection, name);
        store.findFrom(() -> other).ifPresent(entry -> store.delete());
    }

    private static Predicate<FenceClaim> hasPeer(PgConnection other) {
        return claim -> claim.peer().equals(DatabaseIdentity.of(other).key());
    }
}
