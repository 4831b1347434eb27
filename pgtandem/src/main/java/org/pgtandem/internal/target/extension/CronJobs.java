package org.pgtandem.internal.target.extension;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.model.Problem;

/**
 * Lets pg_cron's jobs run only on the primary.
 *
 * <p>On the other side a job is inactive, and a comment at the start of its command shows that we deactivated it. That
 * comment is in the job's own row, so it remains after the subscription is dropped. A job that connects to its own
 * database is changed to connect to the database that it is copied to. A job for another database of the same server is
 * not copied.
 */
public final class CronJobs {
    public static final TableName JOBS = new TableName("cron", "job");

    private static final String PAUSE_COMMENT = "/* paused by pgtandem */ ";
    private static final String IS_PAUSED = "starts_with(command, " + Sql.literal(PAUSE_COMMENT) + ")";
    private static final String RESUME = "UPDATE cron.job SET active = true, command = substr(command, "
            + (PAUSE_COMMENT.length() + 1) + ") WHERE " + IS_PAUSED;

    /**
     * The expression for the host that pg_cron gives new jobs. Only some roles may read the setting, so it falls back
     * to the default.
     */
    private static final String HOST =
            "coalesce((SELECT setting FROM pg_catalog.pg_settings WHERE name = 'cron.host'), 'localhost')";

    private static final String ON_THIS_SERVER =
            "(nodeport = current_setting('port')::int AND (nodename IN ('localhost', '127.0.0.1', '::1', '', " + HOST
                    + ", coalesce(host(inet_server_addr()), '')) OR starts_with(nodename, '/')))";

    /** The condition for the jobs that are copied with the database. */
    private static final String IS_COPIED = "(database = current_database() OR NOT " + ON_THIS_SERVER + ")";

    private final PgConnection connection;

    public CronJobs(PgConnection connection) {
        this.connection = connection;
    }

    /** Returns how a job's row is changed as it is copied to the target. */
    static RowAdjustment rowAdjustment(PgConnection target) {
        String host = Sql.literal(target.queryString("SELECT " + HOST));
        return new RowAdjustment(
                IS_COPIED,
                Map.of(
                        "active",
                        "false",
                        "command",
                        "CASE WHEN active AND NOT " + IS_PAUSED + " THEN " + Sql.literal(PAUSE_COMMENT)
                                + " || command ELSE command END",
                        "nodename",
                        ifOnThisServer(
                                "nodename", "CASE WHEN nodename = " + HOST + " THEN " + host + " ELSE nodename END"),
                        "nodeport",
                        ifOnThisServer("nodeport", target.queryString("SHOW port")),
                        "database",
                        ifOnThisServer("database", Sql.literal(target.queryString("SELECT current_database()")))));
    }

    /** Describes the jobs for other databases of this server, for a message. Call it only if our role may read them. */
    List<String> describeJobsForOtherDatabases() {
        return describe("NOT " + IS_COPIED);
    }

    /** Describes the jobs that seem to connect to another host or port, for a message. */
    List<String> describeJobsForOtherServers() {
        return describe("NOT " + ON_THIS_SERVER);
    }

    /** Deactivates the jobs on the old primary. Returns what the user must still do by hand. */
    Optional<Problem> pause() {
        return tryUpdate(
                "UPDATE cron.job SET active = false, command = " + Sql.literal(PAUSE_COMMENT) + " || replace(command, "
                        + Sql.literal(PAUSE_COMMENT) + ", '') WHERE active AND " + IS_COPIED,
                "pg_cron's jobs are still active on the old primary",
                "Have a role that may do so deactivate them there, and then run on the new primary: " + RESUME);
    }

    /**
     * Activates, on the new primary, the jobs that have been handed over. Returns what the user must still do by hand.
     */
    Optional<Problem> resume(CopiedRows copied) {
        if (!isInstalled() || !copied.hasAny(JOBS)) {
            return Optional.empty();
        }
        return tryUpdate(
                RESUME + " AND " + copied.pausedCondition(JOBS, ExtensionRows.keyHashExpression(List.of("jobid"))),
                "pg_cron's jobs are still paused on the new primary",
                "Have a role that may do so run there: " + RESUME);
    }

    /** Returns a note for the user who ends a subscription, if jobs stay paused in this database. */
    public Optional<String> pausedNote() {
        boolean readable = ExtensionRelation.all(connection).stream()
                .anyMatch(table -> table.is("pg_cron", JOBS.name()) && table.readable());
        long paused = readable ? connection.queryLong("SELECT count(*) FROM cron.job WHERE " + IS_PAUSED) : 0;
        return paused == 0
                ? Optional.empty()
                : Optional.of("pg_cron's jobs stay paused (" + paused
                        + "); if this database is to be the primary, start them with: " + RESUME);
    }

    /**
     * Runs work on the jobs table with its trigger enabled, because the scheduler learns of changes only through that
     * trigger.
     */
    static void runNotifyingScheduler(PgConnection connection, Runnable work) {
        String role = connection.queryString("SHOW session_replication_role");
        boolean triggerDisabled = role.equals("replica");
        if (triggerDisabled) {
            connection.execute("SET LOCAL session_replication_role = origin");
        }
        work.run();
        if (triggerDisabled) {
            connection.execute("SET LOCAL session_replication_role = replica");
        }
    }

    private Optional<Problem> tryUpdate(String statement, String message, String hint) {
        try {
            connection.atomically(() -> runNotifyingScheduler(connection, () -> connection.execute(statement)));
            return Optional.empty();
        } catch (DatabaseException failure) {
            if (!failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)) {
                throw failure;
            }
            return Optional.of(Problem.of(message, failure.explanation() + ".", hint));
        }
    }

    private boolean isInstalled() {
        return connection.queryBoolean("SELECT true FROM pg_extension WHERE extname = 'pg_cron'");
    }

    private List<String> describe(String condition) {
        return connection.queryStrings(
                "SELECT format('job %s (%s:%s/%s)', jobid, nodename, nodeport, database) FROM cron.job WHERE "
                        + condition + " ORDER BY jobid");
    }

    private static String ifOnThisServer(String column, String replacement) {
        return "CASE WHEN " + ON_THIS_SERVER + " THEN " + replacement + " ELSE " + column + " END";
    }
}
