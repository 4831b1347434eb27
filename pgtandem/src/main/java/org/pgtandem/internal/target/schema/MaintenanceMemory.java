package org.pgtandem.internal.target.schema;

import java.util.OptionalLong;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds enough {@code maintenance_work_mem} for an index that refuses to be built with less, as pgvector's ivfflat does.
 * The session that built it on the source may have raised the setting.
 */
final class MaintenanceMemory {
    static final String SETTING = "maintenance_work_mem";

    private static final Logger LOG = LoggerFactory.getLogger(MaintenanceMemory.class);

    /** About 2 GB, the most that a server accepts on every platform. We do not know how much memory the target has. */
    private static final long MAX_KILOBYTES = (2 << 20) - 1;

    private MaintenanceMemory() {}

    /** Runs work in savepoints of the open transaction until it has enough memory, and then restores the setting. */
    static void runWithEnough(PgConnection target, Runnable work) {
        OptionalLong raised = OptionalLong.empty();
        while (true) {
            OptionalLong kilobytes = raised;
            try {
                target.inSavepoint(() -> kilobytes.ifPresentOrElse(amount -> runWith(target, amount, work), work));
                return;
            } catch (DatabaseException failure) {
                raised = OptionalLong.of(after(failure, target, kilobytes).orElseThrow(() -> failure));
            }
        }
    }

    /**
     * Returns the kilobytes for the next try, or nothing if more would not help or is not allowed.
     *
     * @param tried what the failed try had; empty for the session's own setting
     */
    static OptionalLong after(DatabaseException failure, PgConnection target, OptionalLong tried) {
        if (!failure.exceedsSetting(SETTING)) {
            return OptionalLong.empty();
        }
        long last = tried.orElseGet(() -> current(target));
        if (last >= MAX_KILOBYTES) {
            return OptionalLong.empty();
        }
        long next = Math.min(2 * last, MAX_KILOBYTES);
        LOG.info("building an index again with {} = {}kB: {}", SETTING, next, failure.getMessage());
        return OptionalLong.of(next);
    }

    private static void runWith(PgConnection target, long kilobytes, Runnable work) {
        long before = current(target);
        target.execute("SET LOCAL " + SETTING + " = " + kilobytes);
        work.run();
        target.execute("SET LOCAL " + SETTING + " = " + before);
    }

    private static long current(PgConnection target) {
        return target.queryLong("SELECT pg_size_bytes(current_setting(?)) / 1024", SETTING);
    }
}
