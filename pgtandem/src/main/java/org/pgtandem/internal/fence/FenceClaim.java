package org.pgtandem.internal.fence;

import java.util.Optional;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.model.CutoverOptions;

/**
 * A cutover's claim on one database's fence. It blocks writes once it is past the stage {@code PREPARING}.
 *
 * @param side whether this database is the source or the target of the cutover
 * @param peer the other database's {@link org.pgtandem.internal.pg.catalog.DatabaseIdentity#key}
 * @param attempt distinguishes this attempt from an earlier one, whose process may be frozen rather than dead
 * @param reverseId the id of the reverse subscription; recorded before anything is created for that subscription
 * @param scope what the claim fences in this database
 * @param peerAddress the other database as the user named it, which identifies it while it is unreachable
 * @param peerScope what the same cutover fences in the other database, and what a failback fences there again
 */
public record FenceClaim(
        String subscription,
        String name,
        Side side,
        String peer,
        Stage stage,
        String attempt,
        Optional<String> reverseId,
        CutoverOptions.Fence scope,
        String peerAddress,
        CutoverOptions.Fence peerScope) {
    /** Whether this is the source's claim for a cutover that can no longer be undone. */
    public boolean isDecided() {
        return stage == Stage.FINAL;
    }

    /** Whether the claim keeps the application out of all or part of a cutover's source. */
    public boolean fencesSource() {
        return side == Side.SOURCE && isRaised();
    }

    public boolean isRaised() {
        return stage != Stage.PREPARING;
    }

    public boolean isForDatabase() {
        return scope == CutoverOptions.Fence.DATABASE;
    }

    /**
     * Whether the claim fences what a subscription into this database writes to. That is so if it fences the whole
     * database, or a selection that was cut over to that subscription's source under the same name. Another tenant's
     * claim does not count.
     *
     * @param sourceKey the {@link org.pgtandem.internal.pg.catalog.DatabaseIdentity#key} of that subscription's source
     */
    public boolean fencesTargetOf(String subscriptionName, String sourceKey) {
        return fencesSource() && (isForDatabase() || (name.equals(subscriptionName) && peer.equals(sourceKey)));
    }

    /**
     * Whether the claim may belong to a cutover with the given database, which is unreachable. The subscription's name
     * is not enough to tell, because tenants may share a name.
     */
    public boolean mayHavePeer(Endpoint other) {
        return isForDatabase() || peerAddress.equals(other.toString());
    }

    /** Returns the id that appears in the names of the claim's triggers. */
    String triggerId() {
        return isForDatabase() ? FenceTrigger.DATABASE : subscription;
    }

    /** How far the cutover has progressed. */
    public enum Stage {
        PREPARING,
        RAISED,
        /** On the source only: the cutover is decided, and can no longer be undone. */
        FINAL
    }
}
