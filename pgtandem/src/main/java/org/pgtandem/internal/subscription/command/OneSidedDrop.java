package org.pgtandem.internal.subscription.command;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.fence.FenceClaim;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.source.SourceCleanup;
import org.pgtandem.internal.target.store.CutoverStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/** {@code drop} with one database out of reach: cleans the other, and tells the SQL that remains. */
final class OneSidedDrop {
    /** Lets psql past the fence. */
    private static final String PREAMBLE = "SET application_name = " + Sql.literal(DropSteps.SESSION)
            + ";\nSET default_transaction_read_only = off;\n";

    private final PgConnection reached;
    private final String name;
    private final DropSteps dropSteps;
    private final boolean unfence;

    /** The direction in which the reached database is the source. */
    private final CommandContext outward;

    private final StringBuilder remaining = new StringBuilder();

    OneSidedDrop(CommandContext context, PgConnection reached, DropSteps dropSteps, boolean unfence) {
        this.reached = reached;
        this.name = context.name();
        this.dropSteps = dropSteps;
        this.unfence = unfence;
        this.outward = reached.side() == Side.SOURCE ? context : context.reversed();
    }

    /** Throws unless nothing remains. */
    void run(Problem unreachable) {
        dropSteps.keepCutoversOut(reached);
        List<FenceClaim> holders = new Fence(reached)
                .holdersNamed(name).stream().filter(this::isOurs).toList();
        Optional<CutoverStore.Entry> cutover = new CutoverStore(reached, name).find();
        boolean bothWays = !holders.isEmpty() || cutover.isPresent();
        Optional<StoredSubscription> inward = new SubscriptionStore(reached)
                .find(name)
                .filter(found -> reached.side() == Side.TARGET || isWayBack(found, holders));
        inward.ifPresent(unused -> dropSteps.takeOver(reached));
        if (reached.side() == Side.SOURCE || bothWays) {
            dropSteps.cleanOrphans(outward, reached);
            remaining.append(SubscriptionStore.deletionScript(name));
        }
        inward.ifPresent(this::dropInward);
        dropSteps.releaseFence(reached, this::isOurs);
        if (reached.side() == Side.TARGET || inward.isPresent()) {
            cutover.ifPresent(entry -> new CutoverStore(reached, name).delete());
        }
        if (unfence || holders.stream().anyMatch(FenceClaim::closesSource)) {
            remaining.append(
                    Fence.removalScript(name, DatabaseIdentity.of(reached).key()));
        }
        if (!remaining.isEmpty()) {
            throw new PgtandemException(
                    PgtandemException.Kind.FAILED,
                    Problem.of(
                            unreachable.message(),
                            Stream.concat(unreachable.detail().stream(), dropSteps.done().stream())
                                    .collect(joining("\n")),
                            "Run this command again when it is back, or run this there:\n" + PREAMBLE
                                    + remaining.toString().strip()),
                    null);
        }
    }

    private boolean isOurs(FenceClaim claim) {
        return claim.mayBeWith(outward.target());
    }

    private void dropInward(StoredSubscription subscription) {
        SourceCleanup.endSessions(reached, subscription.id());
        dropSteps.cleanTarget(subscription, reached);
        if (!subscription.settings().onlySequences()) {
            remaining.append(SourceCleanup.script(subscription.id()));
        }
    }

    private static boolean isWayBack(StoredSubscription subscription, List<FenceClaim> holders) {
        return holders.stream().anyMatch(claim -> claim.wayBack().equals(Optional.of(subscription.id())));
    }
}
