package org.pgtandem.internal.target.write;

import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;

/** Sets up the connections through which rows are written to the target. */
public final class WriteConnections {
    private WriteConnections() {}

    /**
     * Like {@link #tune}, and also stops the target's own triggers, rules and foreign keys from acting on pgtandem's
     * writes.
     */
    public static PgConnection prepare(PgConnection target, String id) {
        new SuspendedConstraints(target, id).actAsReplicaUnlessSuspended();
        return tune(target);
    }

    /** Gives a connection the planner settings that suit the statements of a batch. */
    public static PgConnection tune(PgConnection target) {
        target.configure("""
                SET plan_cache_mode = force_custom_plan; SET random_page_cost = 1.1;
                SELECT set_config(name, greatest(setting::int, 16384)::text, false) FROM pg_settings WHERE name = 'work_mem'
                """);
        return target;
    }
}
