package org.pgtandem.state;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Optional;
import java.util.zip.CRC32;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The right to run something of a given name. It is an advisory lock, and so lasts as long as the connection.
 *
 * <p>A connection can outlast its use: behind a proxy that has lost it, or in a frozen process. So the holder keeps its
 * session busy, and whoever wants the lock ends a holder that has been idle for the silence limit.
 */
public final class Leadership {
    private static final Logger LOG = LoggerFactory.getLogger(Leadership.class);

    private static final String HOLDER = """
            SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database AND datname = current_database()
            WHERE locktype = 'advisory' AND classid = ?::oid AND objid = ?::oid AND objsubid = 2 AND granted
            """;

    private static final String END_SILENT_HOLDER = """
            SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE usename = current_user AND wait_event IN ('ClientRead', 'ClientWrite')
                AND state_change < now() - ? * interval '1 ms' AND pid IN (""" + HOLDER + ")";

    private final Database database;
    private final int key;

    public Leadership(Database database, String name) {
        CRC32 checksum = new CRC32();
        checksum.update(name.getBytes(StandardCharsets.UTF_8));
        this.database = database;
        this.key = (int) checksum.getValue() & Integer.MAX_VALUE;
    }

    public boolean tryTake() {
        if (tryLock()) {
            database.keepBeating();
            return true;
        }
        Duration limit = database.silenceLimit();
        // The holder may have a longer limit than ours, and then beats only once a second.
        for (long pid :
                database.numbers(END_SILENT_HOLDER, limit.plusSeconds(1).toMillis(), OwnSchema.LOCK_CLASS, key)) {
            LOG.warn("taking over from pid {} on the {}, silent for {} s", pid, database.side(), limit.toSeconds());
        }
        return false;
    }

    /** For when something else has already decided who is to run: ends any holder that the server is waiting for. */
    public boolean trySeize() {
        if (tryLock()) {
            return true;
        }
        database.numbers(END_SILENT_HOLDER, 0, OwnSchema.LOCK_CLASS, key);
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
    boolean tryTakeForTransaction() {
        return database.holds("SELECT pg_try_advisory_xact_lock(?, ?)", OwnSchema.LOCK_CLASS, key);
    }

    /** The process id of the session that has it. */
    public Optional<Long> holder() {
        return database.first(HOLDER, row -> row.number(1), OwnSchema.LOCK_CLASS, key);
    }

    private boolean tryLock() {
        return database.holds("SELECT pg_try_advisory_lock(?, ?)", OwnSchema.LOCK_CLASS, key);
    }
}
