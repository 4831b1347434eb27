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
 * The lock that lets only one process run the subscription, stream or sink of a given name. It is an advisory lock, so
 * it lasts as long as the database session.
 *
 * <p>A session can outlive its client, behind a proxy that has lost the connection or when the process is frozen. So
 * the holder sends heartbeats, and a process that wants the lock terminates a holder that has been idle for the silence
 * limit.
 */
public final class LeaderLock {
    private static final Logger LOG = LoggerFactory.getLogger(LeaderLock.class);

    private static final String HOLDER = """
            SELECT pid FROM pg_locks WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
                AND locktype = 'advisory' AND classid = ?::oid AND objid = ?::oid AND objsubid = 2 AND granted
            """;

    private static final String TERMINATE_SILENT_HOLDER = """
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

    /**
     * Tries to acquire the lock, and starts the heartbeat on success. Otherwise it terminates the holder if that has
     * been silent for too long, so that a later call can succeed.
     */
    public boolean tryAcquire() {
        if (tryLock()) {
            connection.startHeartbeat();
            return true;
        }
        Duration limit = connection.silenceLimit();
        // Allow one more second, because a holder with a longer limit than ours beats only once a second.
        for (long pid : connection.queryLongs(
                TERMINATE_SILENT_HOLDER, limit.plusSeconds(1).toMillis(), OwnSchema.LOCK_CLASS, key)) {
            LOG.warn("taking over from pid {} on the {}, silent for {} s", pid, connection.side(), limit.toSeconds());
        }
        return false;
    }

    /**
     * Tries to acquire the lock. Otherwise it terminates a holder that is waiting for its client, however briefly, so
     * that a later call can succeed. Use this only when something else has already decided which process is to run.
     */
    public boolean tryAcquireOrTerminateHolder() {
        if (tryLock()) {
            return true;
        }
        connection.queryLongs(TERMINATE_SILENT_HOLDER, 0, OwnSchema.LOCK_CLASS, key);
        return false;
    }

    /**
     * Tries to acquire the lock for three seconds, because the session of a holder that was just stopped can linger.
     */
    public boolean tryAcquireWithRetries() {
        for (int attempt = 0; attempt < 30; attempt++) {
            if (tryAcquire()) {
                return true;
            }
            Waits.sleep(100);
        }
        return false;
    }

    /** Tries to acquire the lock until the open transaction ends. Also succeeds if this session holds it already. */
    public boolean tryAcquireForTransaction() {
        return connection.queryBoolean("SELECT pg_try_advisory_xact_lock(?, ?)", OwnSchema.LOCK_CLASS, key);
    }

    /** Returns the process id of the session that holds the lock. */
    public Optional<Long> holderPid() {
        return connection.queryFirst(HOLDER, row -> row.number(1), OwnSchema.LOCK_CLASS, key);
    }

    public Side side() {
        return connection.side();
    }

    private boolean tryLock() {
        return connection.queryBoolean("SELECT pg_try_advisory_lock(?, ?)", OwnSchema.LOCK_CLASS, key);
    }
}
