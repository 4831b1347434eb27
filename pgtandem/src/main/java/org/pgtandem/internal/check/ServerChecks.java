package org.pgtandem.internal.check;

import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.SlotContinuity;
import org.pgtandem.internal.source.decode.SlotReader;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;

/**
 * Checks one server's version, settings and free capacity, and our role's privileges there, regardless of its tables.
 */
final class ServerChecks {
    private static final int OLDEST_MAJOR = 13;
    private static final int NEWEST_MAJOR = 18;

    /** The connections that {@code run} needs in addition to one for each job. */
    private static final int FIXED_CONNECTIONS = 9;

    /** How to turn on logical decoding on each managed service, by the prefix of that service's role names. */
    private static final List<Map.Entry<String, String>> WAL_LEVEL_FIXES = List.of(
            Map.entry("rds", "Set rds.logical_replication = 1 in the parameter group"),
            Map.entry("alloydb", "Set the flag alloydb.logical_decoding = on"),
            Map.entry("cloudsql", "Set the flag cloudsql.logical_decoding = on"),
            Map.entry("azure", "Set the server parameter wal_level = logical"));

    private final CheckFindings findings;
    private final PgConnection server;

    ServerChecks(CheckFindings findings, PgConnection server) {
        this.findings = findings;
        this.server = server;
    }

    static boolean isSupported(PgConnection server) {
        return server.major() >= OLDEST_MAJOR;
    }

    /**
     * Returns whether a logical slot can be created at this wal_level. From PostgreSQL 19, the first logical slot
     * raises effective_wal_level to logical, unless wal_level is minimal.
     */
    static boolean allowsDecoding(String walLevel, int major) {
        return walLevel.equals("logical") || (walLevel.equals("replica") && major >= 19);
    }

    /**
     * Checks the server as a source.
     *
     * @param slots how many replication slots and WAL senders are needed at once
     */
    void checkSource(Scope scope, Endpoint endpoint, int jobs, int slots) {
        if (!checkCommon(jobs)) {
            return;
        }
        checkOwnSchema();
        if (!allowsDecoding(setting("wal_level"), server.major())) {
            findings.obstacle(
                    "wal_level is " + setting("wal_level") + " on the " + findings.userSide(Side.SOURCE)
                            + ", and must be logical",
                    null,
                    fixForWalLevel());
        }
        checkFreeCapacity("max_replication_slots", "pg_replication_slots", slots);
        if (checkFreeCapacity("max_wal_senders", "pg_stat_replication", slots)) {
            checkReplicationConnection(scope, endpoint);
        }
        SlotContinuity.synchronousStandbyProblem(server).ifPresent(findings::obstacle);
        StandbyChecks.warn(findings, server);
        checkSlotLimits();
        checkOutputPlugin();
        warnOfOpenTransactions();
    }

    /**
     * Checks either side of a subscription that has only sequences. Such a subscription creates nothing on the source.
     */
    void checkForSequences() {
        if (checkCommon(0) && server.side() == Side.TARGET) {
            checkOwnSchema();
        }
    }

    void checkTarget(int jobs) {
        if (!checkCommon(jobs)) {
            return;
        }
        checkOwnSchema();
        findings.requireStatements(
                Side.TARGET,
                "create temporary objects",
                server.queryStrings(
                        "SELECT format('GRANT TEMPORARY ON DATABASE %I TO %I', current_database(), current_user) WHERE NOT has_database_privilege(current_database(), 'TEMPORARY')"));
        if (SuspendedConstraints.isNeeded(server)) {
            warnOfSuspendedConstraints();
        }
        if (setting("fsync").equals("off")) {
            findings.warning(
                    "fsync is off on the target",
                    "If its machine crashes, it can lose changes that the source has discarded.",
                    null);
        }
    }

    private void warnOfSuspendedConstraints() {
        findings.adviseStatements(
                Side.TARGET,
                "our role on the target may not set session_replication_role, so foreign keys, triggers and rules are suspended there until `cutover` or `drop`",
                "The target is not fit for writes before then, and triggers that are enabled for REPLICA do not fire."
                        + (server.major() >= 15
                                ? ""
                                : " The statement below turns them off for every session of that role, so use it only for one that no application connects as."),
                List.of(
                        server.major() >= 15
                                ? "GRANT SET ON PARAMETER session_replication_role TO " + role()
                                : "ALTER ROLE " + role() + " IN DATABASE " + database()
                                        + " SET session_replication_role = replica"));
        findings.plan(
                "target: drop the replicated tables' foreign keys and disable their triggers and rules, until `cutover` or `drop`");
    }

    /** Runs the checks that apply to both sides. Returns false if the server is too old for further checks. */
    private boolean checkCommon(int jobs) {
        Side side = server.side();
        if (!isSupported(server)) {
            findings.obstacle(
                    "the " + side + " is PostgreSQL " + server.major(),
                    null,
                    "Use version " + OLDEST_MAJOR + " to " + NEWEST_MAJOR + ".");
            return false;
        }
        if (server.major() > NEWEST_MAJOR) {
            findings.warning(
                    "the " + side + " is PostgreSQL " + server.major() + ", which this release was not tested with",
                    null,
                    null);
        }
        if (server.queryBoolean("SELECT pg_is_in_recovery()")) {
            findings.obstacle("the " + side + " is a standby", null, "Connect to the primary.");
        }

        long free = server.queryLong(
                "SELECT current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int - sum(numbackends) FROM pg_stat_database");
        if (free < jobs + FIXED_CONNECTIONS) {
            findings.warning(
                    "the " + side + " has " + free + " free connections, and a copy uses up to "
                            + (jobs + FIXED_CONNECTIONS),
                    null,
                    "Lower --jobs, or raise max_connections.");
        }
        findings.warnOf(
                server.queryStrings(
                        "SELECT name FROM pg_settings WHERE name IN ('statement_timeout', 'idle_in_transaction_session_timeout', 'idle_session_timeout', 'transaction_timeout') AND reset_val <> '0' ORDER BY 1"),
                "our own sessions on the " + side + " will turn these time-outs off",
                null,
                null);
        return true;
    }

    private void checkOwnSchema() {
        if (server.side() == Side.TARGET) {
            new FootprintChecks(findings, server).checkTarget();
        }
        findings.requireStatements(
                server.side(),
                "create our schema" + (server.side() == Side.SOURCE ? " and publication" : ""),
                MissingMemberships.find(server, "SELECT nspowner FROM pg_namespace WHERE nspname = 'pgtandem'")
                        .withAlternative(
                                "use the role that made schema pgtandem, or first `drop` all that uses that schema")
                        .withStatements(
                                server.queryStrings(
                                        "SELECT format('GRANT CREATE ON DATABASE %I TO %I', current_database(), current_user) WHERE NOT has_database_privilege(current_database(), 'CREATE')")));
    }

    private boolean checkFreeCapacity(String limit, String view, int needed) {
        long used = server.queryLong("SELECT count(*) FROM " + view);
        boolean free = used + needed <= Long.parseLong(setting(limit));
        if (!free) {
            findings.obstacle(
                    limit + " is " + setting(limit) + " on the " + findings.userSide(Side.SOURCE) + ", and " + used
                            + " are in use",
                    needed > 1 ? "A stream needs a second one for a moment, to take a snapshot." : null,
                    "Raise it and restart the " + findings.userSide(Side.SOURCE) + ", or free one; see " + view + ".");
        }
        return free;
    }

    /**
     * Opens a replication connection as a test. Managed services grant the right in their own ways, so the catalog
     * cannot tell whether our role has it.
     */
    private void checkReplicationConnection(Scope scope, Endpoint endpoint) {
        try {
            SlotReader.connectForCommands(scope, endpoint, "pgtandem check").close();
        } catch (DatabaseException failure) {
            if (failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)) {
                boolean onRds = server.queryBoolean("SELECT to_regrole('rds_replication') IS NOT NULL");
                findings.requireStatements(
                        Side.SOURCE,
                        "use replication",
                        List.of(
                                onRds
                                        ? "GRANT rds_replication TO " + role()
                                        : "ALTER ROLE " + role() + " REPLICATION"));
            } else {
                findings.obstacle(
                        "could not open a replication connection to the source",
                        failure.explanation(),
                        "Check pg_hba.conf, and that no pooler is in the path.");
            }
        }
    }

    void checkSlotLimits() {
        if (setting("max_slot_wal_keep_size").equals("-1")) {
            findings.warning(
                    "max_slot_wal_keep_size is not set on the source",
                    "While pgtandem is down, or its target or output cannot take the changes, the slot holds WAL without limit.",
                    "Set it to what the source's disk can spare, as in ALTER SYSTEM SET max_slot_wal_keep_size = '50GB'; SELECT pg_reload_conf();"
                            + " or in the provider's console. --max-retained-wal does the same while pgtandem is up.");
        } else {
            findings.warning(
                    "max_slot_wal_keep_size is " + setting("max_slot_wal_keep_size") + " on the source",
                    "If more WAL than that piles up while pgtandem is down, or its target or output cannot take the changes, the slot is lost and everything must be copied again.",
                    null);
        }
        if (server.major() >= 18 && !setting("idle_replication_slot_timeout").equals("0")) {
            findings.warning(
                    "idle_replication_slot_timeout is " + setting("idle_replication_slot_timeout") + " on the source",
                    "If pgtandem is down for longer, the slot is lost.",
                    null);
        }
    }

    /**
     * Checks that output_plugin_libraries, which recent minor releases have, allows pgoutput. Most roles cannot see the
     * setting; for them the error comes only when the slot is created.
     */
    void checkOutputPlugin() {
        server.queryStrings(
                        "SELECT setting FROM pg_settings WHERE name = 'output_plugin_libraries' AND setting !~ '(^|,)\\s*\"?pgoutput\"?\\s*(,|$)'")
                .forEach(listed -> findings.obstacle(
                        "output_plugin_libraries on the source does not allow pgoutput",
                        "It is " + Sql.literal(listed) + ".",
                        Failures.ALLOW_PGOUTPUT_HINT));
    }

    /**
     * Returns the hint on how to set wal_level. A managed service refuses ALTER SYSTEM, and is recognized by its roles.
     */
    private String fixForWalLevel() {
        List<String> roles = CloudProviders.roles(server);
        return WAL_LEVEL_FIXES.stream()
                        .filter(fix -> roles.stream().anyMatch(role -> role.startsWith(fix.getKey())))
                        .map(fix -> fix.getValue() + ",")
                        .findFirst()
                        .orElse("Run ALTER SYSTEM SET wal_level = logical;")
                + " and restart the " + findings.userSide(Side.SOURCE) + ".";
    }

    private void warnOfOpenTransactions() {
        findings.warnOf(
                server.queryStrings("""
                SELECT format('pid %s (%s)', pid, concat_ws(', ', usename, 'open for ' || date_trunc('second', now() - xact_start))) FROM pg_stat_activity
                WHERE backend_xid IS NOT NULL AND (xact_start < now() - interval '5 s' OR state LIKE 'idle in%' OR state IS NULL)
                UNION ALL SELECT format('prepared transaction %L', gid) FROM pg_prepared_xacts
                """),
                "creating the slot will wait for these transactions on the source",
                null,
                "Let them finish, or end them.");
    }

    private String setting(String name) {
        return server.queryString("SELECT current_setting(?)", name);
    }

    private String role() {
        return server.queryString("SELECT quote_ident(current_user)");
    }

    private String database() {
        return server.queryString("SELECT quote_ident(current_database())");
    }
}
