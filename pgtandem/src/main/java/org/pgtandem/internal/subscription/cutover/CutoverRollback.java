package org.pgtandem.internal.subscription.cutover;

import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.fence.FenceRemoval;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.storage.UserEventTriggers;

/**
 * Undoes a cutover that is not decided. The source is reopened first, which needs no connection to the target. Each
 * step is idempotent.
 */
final class CutoverRollback {
    private final String name;
    private final String id;
    private final PgConnection source;

    CutoverRollback(String name, String id, PgConnection source) {
        this.name = name;
        this.id = id;
        this.source = source;
    }

    /** Releases the cutover's claim on the source. Returns false, and changes nothing, if the cutover is decided. */
    boolean openSource() {
        Fence fence = new Fence(source);
        fence.release(claim -> claim.subscription().equals(id) && !claim.isDecided());
        return fence.claimOf(id).isEmpty();
    }

    void cleanUp(PgConnection target) {
        UserEventTriggers.muteSession(target);
        Fence targetFence = new Fence(target);
        targetFence.release(claim -> claim.subscription().equals(id));
        ReverseSubscription.discard(name, source, target);
        FenceRemoval.removeFence(target);
        FenceRemoval.removeFence(source);
    }
}
