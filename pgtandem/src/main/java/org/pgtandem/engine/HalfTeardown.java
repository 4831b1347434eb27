package org.pgtandem.engine;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.pgtandem.catalog.ServerIdentity;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Side;
import org.pgtandem.connect.Sql;
import org.pgtandem.fence.Fence;
import org.pgtandem.fence.Holder;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.source.Leftovers;
import org.pgtandem.state.Context;
import org.pgtandem.state.CutoverStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.SubscriptionStore;

/** {@code drop} with one database out of reach: cleans the other, and tells the SQL that remains. */
final class HalfTeardown {
    /** Lets psql past the fence. */
    private static final String PREAMBLE =
            "SET application_name = " + Sql.literal(Removal.SESSION) + ";\nSET default_transaction_read_only = off;\n";

    private final Database reached;
    private final String name;
    private final Removal removal;
    private final boolean unfence;

    /** The direction in which the reached database is the source. */
    private final Context outward;

    private final StringBuilder remaining = new StringBuilder();

    HalfTeardown(Context context, Database reached, Removal removal, boolean unfence) {
        this.reached = reached;
        this.name = context.name();
        this.removal = removal;
        this.unfence = unfence;
        this.outward = reached.side() == Side.SOURCE ? context : context.reversed();
    }

    /** Throws unless nothing remains. */
    void run(Problem unreachable) {
        removal.keepCutoversOut(reached);
        List<Holder> holders = new Fence(reached)
                .holdersNamed(name).stream().filter(this::isOurs).toList();
        Optional<CutoverStore.Entry> cutover = new CutoverStore(reached, name).find();
        boolean bothWays = !holders.isEmpty() || cutover.isPresent();
        Optional<StoredSubscription> inward = new SubscriptionStore(reached)
                .find(name)
                .filter(found -> reached.side() == Side.TARGET || isWayBack(found, holders));
        inward.ifPresent(unused -> removal.takeOver(reached));
        if (reached.side() == Side.SOURCE || bothWays) {
            removal.cleanOrphans(outward, reached);
            remaining.append(SubscriptionStore.deletionScript(name));
        }
        inward.ifPresent(this::dropInward);
        removal.releaseFence(reached, this::isOurs);
        if (reached.side() == Side.TARGET || inward.isPresent()) {
            cutover.ifPresent(entry -> new CutoverStore(reached, name).delete());
        }
        if (unfence || holders.stream().anyMatch(Holder::closesSource)) {
            remaining.append(
                    Fence.removalScript(name, ServerIdentity.of(reached).key()));
        }
        if (!remaining.isEmpty()) {
            throw new PgtandemException(
                    PgtandemException.Kind.FAILED,
                    Problem.of(
                            unreachable.message(),
                            Stream.concat(unreachable.detail().stream(), removal.done().stream())
                                    .collect(joining("\n")),
                            "Run this command again when it is back, or run this there:\n" + PREAMBLE
                                    + remaining.toString().strip()),
                    null);
        }
    }

    private boolean isOurs(Holder holder) {
        return holder.mayBeWith(outward.target());
    }

    private void dropInward(StoredSubscription subscription) {
        Leftovers.endSessions(reached, subscription.id());
        removal.cleanTarget(subscription, reached);
        if (!subscription.settings().onlySequences()) {
            remaining.append(Leftovers.script(subscription));
        }
    }

    private static boolean isWayBack(StoredSubscription subscription, List<Holder> holders) {
        return holders.stream().anyMatch(holder -> holder.wayBack().equals(Optional.of(subscription.id())));
    }
}
