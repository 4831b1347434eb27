package org.pgtandem.internal.pg;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Optional;
import java.util.zip.CRC32;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.util.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The right to run something of a given name. It is an advisory lock, and so lasts as long as the connection.
 *
 * <p>A connection can outlast its use: behind a proxy that has lost it, or in a frozen process. So the holder keeps its
 * session busy, and whoever wants the lock ends a holder that has been idle for the silence limit.
 */
public final class LeaderLock {
    private static final Logger LOG = LoggerFactory.getLogger(LeaderLock.class);

    private static final String HOLDER = """
            SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database AND datname = current_database()
            WHERE locktype = 'advisory' AND classid = ?::oid AND objid = ?::oid AND objsubid = 2 AND granted
            """;

    private static final String END_SILENT_HOLDER = """
            SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE usename = current_user AND wait_event IN ('ClientRead', 'ClientWrite')
                AND state_change < now() - ? * interval '1 ms' AND pid IN (""" + HOLDER + ")";

    private final PgConnection connection;
    private final int key;

    public LeaderLock(PgConnection connection, String name) {
        CRC32 checksum = new CRC32();
        checksum.update(name.getBytes(StandardCharsets.UTF_8));
        this.connection = connection;
        this.key = (int) checksum.getValue() & Integer.MAX_VALUE;
    }

    public boolean tryTake() {
        if (tryLock()) {
            connection.keepBeating();
            return true;
        }
        Duration limit = connection.silenceLimit();
        // The holder may have a longer limit than ours, and then beats only once a second.
        for (long pid :
                connection.queryLongs(END_SILENT_HOLDER, limit.plusSeconds(1).toMillis(), OwnSchema.LOCK_CLASS, key)) {
            LOG.warn("taking over from pid {} on the {}, silent for {} s", pid, connection.side(), limit.toSeconds());
        }
        return false;
    }

    /** For when something else has already decided who is to run: ends any holder that the server is waiting for. */
    public boolean trySeize() {
        if (tryLock()) {
            return true;
        }
        connection.queryLongs(END_SILENT_HOLDER, 0, OwnSchema.LOCK_CLASS, key);
        return false;
    }

    /** Allows for a holder that was only just stopped. */
    public boolean takeSoon() {
        for (int round = 0; round < 30; round++) {
            if (tryTake()) {
                return true;
            }
            Waits.sleep(100);
        }
        return false;
    }

    /** Takes it until the open transaction ends. A session that has it already gets it too. */
    public boolean tryTakeForTransaction() {
        return connection.queryBoolean("SELECT pg_try_advisory_xact_lock(?, ?)", OwnSchema.LOCK_CLASS, key);
    }

    /** The process id of the session that has it. */
    public Optional<Long> holder() {
        return connection.queryFirst(HOLDER, row -> row.number(1), OwnSchema.LOCK_CLASS, key);
    }

    public Side side() {
        return connection.side();
    }

    private boolean tryLock() {
        return connection.queryBoolean("SELECT pg_try_advisory_lock(?, ?)", OwnSchema.LOCK_CLASS, key);
    }
}
