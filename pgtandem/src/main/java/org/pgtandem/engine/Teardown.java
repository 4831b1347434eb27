package org.pgtandem.engine;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.pgtandem.catalog.ServerIdentity;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Endpoint;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Scope;
import org.pgtandem.fence.Fence;
import org.pgtandem.fence.Holder;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.state.Context;
import org.pgtandem.state.CutoverStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.SubscriptionStore;

/** The {@code drop} command. After a cutover it removes both directions, whichever way round the databases are given. */
public final class Teardown {
    private final Context context;
    private final String name;
    private final Database source;
    private final Database target;
    private final Removal removal;

    private Teardown(Context context, Database source, Database target, Removal removal) {
        this.context = context;
        this.name = context.name();
        this.source = source;
        this.target = target;
        this.removal = removal;
    }

    /** Returns a line for each thing that was removed or undone. */
    public static List<String> drop(Context context, Scope scope, boolean unfence) {
        Removal removal = new Removal(context.name(), scope, unfence);
        List<Problem> unreachable = new ArrayList<>();
        Optional<Database> target = connect(scope, context.target(), unreachable);
        Optional<Database> source = connect(scope, context.source(), unreachable);
        if (source.isPresent() && target.isPresent()) {
            new Teardown(context, source.get(), target.get(), removal).run();
        } else {
            Database reached = target.or(() -> source)
                    .orElseThrow(() -> new PgtandemException(PgtandemException.Kind.FAILED, unreachable.get(0), null));
            new HalfTeardown(context, reached, removal, unfence).run(unreachable.get(0));
        }
        Stream.concat(source.stream(), target.stream()).forEach(removal::notePausedJobs);
        return removal.done();
    }

    private static Optional<Database> connect(Scope scope, Endpoint endpoint, List<Problem> unreachable) {
        try {
            return Optional.of(scope.open(endpoint, Removal.SESSION));
        } catch (DatabaseException failure) {
            unreachable.add(Failures.unreachable(endpoint, failure));
            return Optional.empty();
        }
    }

    private void run() {
        removal.takeOver(target);
        Optional<StoredSubscription> forward = new SubscriptionStore(target).find(name);
        Optional<Ownership> ownership =
                forward.map(subscription -> new Ownership(context, subscription, source, target));
        ownership.ifPresent(Ownership::requireSourceToDrop);
        Optional<String> original = ownership.flatMap(Ownership::originalTarget);
        if (original.isPresent()) {
            removal.cleanCopyOfTarget(forward.orElseThrow(), target, original.get());
            return;
        }
        if (hasMet(source, target) || hasMet(target, source)) {
            dropBackward();
        }
        forward.ifPresentOrElse(
                subscription -> removal.drop(context, subscription, source, target),
                () -> removal.cleanOrphans(context, source));
        // These go last, since they are what ties the two directions together.
        forgetCutover(source, target);
        forgetCutover(target, source);
    }

    /** Whether a database has a trace of a cutover with the other. Without one, a namesake there is somebody's own. */
    private boolean hasMet(Database database, Database other) {
        return new CutoverStore(database, name).findFrom(() -> other).isPresent()
                || new Fence(database).holdersNamed(name).stream().anyMatch(isWith(other))
                || new SubscriptionStore(database)
                        .find(name)
                        .filter(found -> found.phase() == StoredSubscription.Phase.STANDBY)
                        .isPresent();
    }

    private void dropBackward() {
        removal.keepCutoversOut(source);
        removal.keepCutoversOut(target);
        Optional<StoredSubscription> backward = new SubscriptionStore(source)
                .find(name)
                .filter(found -> found.source().equals(ServerIdentity.of(target)));
        if (backward.isPresent()) {
            removal.takeOver(source);
            removal.drop(context.reversed(), backward.get(), target, source);
        } else {
            removal.cleanOrphans(context.reversed(), target);
        }
    }

    private void forgetCutover(Database database, Database other) {
        removal.releaseFence(database, isWith(other));
        CutoverStore store = new CutoverStore(database, name);
        store.findFrom(() -> other).ifPresent(entry -> store.delete());
    }

    private static Predicate<Holder> isWith(Database other) {
        return holder -> holder.peer().equals(ServerIdentity.of(other).key());
    }
}
