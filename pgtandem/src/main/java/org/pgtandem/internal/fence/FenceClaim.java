package org.pgtandem.internal.fence;

import java.util.Optional;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.model.CutoverOptions;

/**
 * A cutover's claim on one database's fence. What it closes is closed while it is past its first stage.
 *
 * @param side what this database was in that cutover
 * @param peer the other database's {@link org.pgtandem.internal.pg.catalog.DatabaseIdentity#key}
 * @param attempt tells this try from an earlier one, whose process may only be frozen
 * @param wayBack the id of the subscription that is to replicate back; recorded before anything is made for it
 * @param scope what it closes here
 * @param peerAddress the other database as the user named it, which tells it when it is out of reach
 * @param peerScope what the same cutover closes there, and a failback closes again
 */
public record FenceClaim(
        String subscription,
        String name,
        Side side,
        String peer,
        Stage stage,
        String attempt,
        Optional<String> wayBack,
        CutoverOptions.Fence scope,
        String peerAddress,
        CutoverOptions.Fence peerScope) {
    /** Whether this is the source's claim for a cutover that can no longer be undone. */
    public boolean isDecided() {
        return stage == Stage.FINAL;
    }

    /** Whether it keeps the application out of a database, or a part of one, that was or is about to be left. */
    public boolean closesSource() {
        return side == Side.SOURCE && isRaised();
    }

    public boolean isRaised() {
        return stage != Stage.PREPARING;
    }

    public boolean isForDatabase() {
        return scope == CutoverOptions.Fence.DATABASE;
    }

    /**
     * Whether it closes what a subscription into this database fills: the whole database, or a selection that has gone
     * to that subscription's source under the same name. Another tenant's claim does not.
     *
     * @param sourceKey the {@link org.pgtandem.internal.pg.catalog.DatabaseIdentity#key} of that subscription's source
     */
    public boolean closesTargetOf(String subscriptionName, String sourceKey) {
        return closesSource() && (isForDatabase() || (name.equals(subscriptionName) && peer.equals(sourceKey)));
    }

    /** Whether a command with this other database, which is out of reach, may mean it. Tenants may share a name. */
    public boolean mayBeWith(Endpoint other) {
        return isForDatabase() || peerAddress.equals(other.toString());
    }

    /** What its triggers are named for. */
    String claim() {
        return isForDatabase() ? FenceTrigger.DATABASE : subscription;
    }

    /** How far the cutover is. */
    public enum Stage {
        PREPARING,
        RAISED,
        /** On the source only: the cutover is decided, and can no longer be undone. */
        FINAL
    }
}
