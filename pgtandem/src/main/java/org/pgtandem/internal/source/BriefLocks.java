package org.pgtandem.internal.source;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.util.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Changes source tables under short lock timeouts, so that the application never waits for as long as a second. */
public final class BriefLocks {
    private static final Logger LOG = LoggerFactory.getLogger(BriefLocks.class);

    private BriefLocks() {}

    /**
     * Like {@link #change}, for work that takes an ACCESS EXCLUSIVE lock. The lock is not requested while a backup or
     * another long transaction holds the table: each attempt would stall the writers in vain, and a parallel pg_dump
     * fails if it meets a waiting lock request.
     */
    static void changeExclusively(PgConnection source, Table table, Runnable work) {
        List<String> logged = new ArrayList<>();
        Waits.until(
                () -> {
                    List<String> readers = longLockHolders(source, table);
                    readers.stream().filter(reader -> !logged.contains(reader)).forEach(reader -> {
                        LOG.info("waiting for {} on the source to finish with table {}", reader, table.name());
                        logged.add(reader);
                    });
                    return readers.isEmpty() && tryChange(source, table.name(), work);
                },
                1000);
    }

    /**
     * Describes, for a log line, the pg_dump sessions and the transactions older than a minute that hold a lock on a
     * table.
     */
    static List<String> longLockHolders(PgConnection source, Table table) {
        return source.queryStrings("""
                SELECT DISTINCT format('pid %s (%s)', pid, concat_ws(', ', usename, nullif(application_name, '')))
                FROM pg_locks JOIN pg_stat_activity USING (pid)
                WHERE relation = ?::oid AND datname = current_database() AND granted AND coalesce(backend_type, '') <> 'autovacuum worker'
                    AND NOT starts_with(application_name, 'pgtandem ')
                    AND (application_name = 'pg_dump' OR xact_start < now() - interval '1 minute')
                """, table.oid());
    }

    /** Runs a change to one table in a transaction, and retries until the change gets its locks. */
    static void change(PgConnection source, TableName table, Runnable work) {
        Waits.until(() -> tryChange(source, table, work), 1000);
    }

    /**
     * Runs a change to one table in a transaction. Returns false if the change did not get its locks.
     *
     * <p>The table is first locked in SHARE UPDATE EXCLUSIVE mode. That blocks no reader or writer, so we can wait long
     * enough for autovacuum to be cancelled. Writers queue behind a request for any stronger lock, so later locks get a
     * short timeout.
     */
    public static boolean tryChange(PgConnection source, TableName table, Runnable work) {
        return tryChange(source, () -> {
            source.execute("SET LOCAL lock_timeout = '3s'; LOCK TABLE ONLY " + table.sql()
                    + " IN SHARE UPDATE EXCLUSIVE MODE; SET LOCAL lock_timeout = '400ms'");
            work.run();
        });
    }

    /**
     * Runs a change in a transaction, without firing our event triggers. Returns false if a lock was not free almost at
     * once.
     */
    public static boolean tryChange(PgConnection source, Runnable work) {
        try {
            source.inTransaction(() -> {
                OwnSchema.lock(source);
                source.execute("SET LOCAL lock_timeout = '5ms'");
                OwnSchema.withoutEventTriggers(source, work);
            });
            return true;
        } catch (DatabaseException failure) {
            if (failure.hasState(DatabaseException.LOCK_NOT_AVAILABLE, "40P01")) {
                return false;
            }
            throw failure;
        }
    }
}
