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
    private static final String PREAMBLE = "SET application_name = " + Sql.literal(DropSteps.APPLICATION_NAME)
            + ";\nSET default_transaction_read_only = off;\n";

    private final PgConnection reachable;
    private final String name;
    private final DropSteps dropSteps;
    private final boolean unfence;

    /** The context in which the reachable database is the source. */
    private final CommandContext outgoingContext;

    private final StringBuilder remainingSql = new StringBuilder();

    OneSidedDrop(CommandContext context, PgConnection reachable, DropSteps dropSteps, boolean unfence) {
        this.reachable = reachable;
        this.name = context.name();
        this.dropSteps = dropSteps;
        this.unfence = unfence;
        this.outgoingContext = reachable.side() == Side.SOURCE ? context : context.reversed();
    }

    /**
     * Cleans the reachable database. Throws, with the remaining SQL in the hint, if the other database needs cleaning
     * too.
     */
    void run(Problem unreachable) {
        dropSteps.takeCutoverLocks(reachable);
        List<FenceClaim> claims = new Fence(reachable)
                .claimsNamed(name).stream().filter(this::isOurs).toList();
        Optional<CutoverStore.Entry> cutover = new CutoverStore(reachable, name).find();
        boolean hasCutover = !claims.isEmpty() || cutover.isPresent();
        Optional<StoredSubscription> incoming = new SubscriptionStore(reachable)
                .find(name)
                .filter(found -> reachable.side() == Side.TARGET || isReverseSubscription(found, claims));
        incoming.ifPresent(unused -> dropSteps.takeLeaderLock(reachable));
        if (reachable.side() == Side.SOURCE || hasCutover) {
            dropSteps.cleanOrphans(outgoingContext, reachable);
            remainingSql.append(SubscriptionStore.deletionScript(name));
        }
        incoming.ifPresent(this::dropIncoming);
        dropSteps.releaseFence(reachable, this::isOurs);
        if (reachable.side() == Side.TARGET || incoming.isPresent()) {
            cutover.ifPresent(entry -> new CutoverStore(reachable, name).delete());
        }
        if (unfence || claims.stream().anyMatch(FenceClaim::fencesSource)) {
            remainingSql.append(
                    Fence.removalScript(name, DatabaseIdentity.of(reachable).key()));
        }
        if (!remainingSql.isEmpty()) {
            throw new PgtandemException(
                    PgtandemException.Kind.FAILED,
                    Problem.of(
                            unreachable.message(),
                            Stream.concat(unreachable.detail().stream(), dropSteps.outputLines().stream())
                                    .collect(joining("\n")),
                            "Run this command again when it is back, or run this there:\n" + PREAMBLE
                                    + remainingSql.toString().strip()),
                    null);
        }
    }

    private boolean isOurs(FenceClaim claim) {
        return claim.mayHavePeer(outgoingContext.target());
    }

    private void dropIncoming(StoredSubscription subscription) {
        SourceCleanup.terminateSessions(reachable, subscription.id());
        dropSteps.cleanTarget(subscription, reachable);
        if (!subscription.settings().onlySequences()) {
            remainingSql.append(SourceCleanup.script(subscription.id()));
        }
    }

    private static boolean isReverseSubscription(StoredSubscription subscription, List<FenceClaim> claims) {
        return claims.stream().anyMatch(claim -> claim.reverseId().equals(Optional.of(subscription.id())));
    }
}
