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

/**
 * Runs {@code drop} when one database is unreachable. It cleans the reachable database, and reports the SQL that
 * remains to be run on the other.
 */
final class OneSidedDrop {
    /** The statements that let a psql session through the fence. */
    private static final String PREAMBLE = "SET application_name = " + Sql.literal(DropSteps.SESSION)
            + ";\nSET default_transaction_read_only = off;\n";

    private final PgConnection reached;
    private final String name;
    private final DropSteps dropSteps;
    private final boolean unfence;

    /** The context in which the reachable database is the source. */
    private final CommandContext outward;

    private final StringBuilder remaining = new StringBuilder();

    OneSidedDrop(CommandContext context, PgConnection reached, DropSteps dropSteps, boolean unfence) {
        this.reached = reached;
        this.name = context.name();
        this.dropSteps = dropSteps;
        this.unfence = unfence;
        this.outward = reached.side() == Side.SOURCE ? context : context.reversed();
    }

    /**
     * Cleans the reachable database. Throws, with the remaining SQL in the hint, if the other database needs cleaning
     * too.
     */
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
