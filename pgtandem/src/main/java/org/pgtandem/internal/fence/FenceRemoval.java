package org.pgtandem.internal.fence;

import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Removes a fence that is no longer needed. */
public final class FenceRemoval {
    private static final Logger LOG = LoggerFactory.getLogger(FenceRemoval.class);
    private static final int ATTEMPTS = 3;

    private FenceRemoval() {}

    /**
     * Removes the fence's objects that no claim needs. A table that stays locked keeps its inactive trigger, and a
     * warning is logged.
     */
    public static void removeFence(PgConnection connection) {
        for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
            if (new Fence(connection).removeIfUnused()) {
                return;
            }
            Waits.sleep(200);
        }
        LOG.warn(
                "some tables on the {} are too busy for their inactive trigger pgtandem_fence to be dropped; `pgtandem drop` tries again",
                connection.side());
    }
}
