package org.pgtandem.internal.fence;

import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Removes a fence that has served. */
public final class FenceRemoval {
    private static final Logger LOG = LoggerFactory.getLogger(FenceRemoval.class);
    private static final int ROUNDS = 3;

    private FenceRemoval() {}

    /** Does nothing while the fence is held. A table that stays locked keeps its trigger, which does nothing. */
    public static void removeFence(PgConnection connection) {
        for (int round = 0; round < ROUNDS; round++) {
            if (new Fence(connection).removeIfUnused()) {
                return;
            }
            Waits.sleep(200);
        }
        LOG.warn(
                "some tables on the {} are too busy to lose their idle trigger pgtandem_fence; `pgtandem drop` tries again",
                connection.side());
    }
}
