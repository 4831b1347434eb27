package org.pgtandem.internal.check;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.source.ddl.CaptureTriggers;
import org.pgtandem.internal.util.Lists;

/**
 * Reports how pgtandem's own objects affect other uses of a database: other replication slots, backups and
 * publications.
 */
final class FootprintChecks {
    private static final String OTHER_SLOTS =
            "SELECT slot_name FROM pg_replication_slots WHERE database = current_database() AND NOT starts_with(slot_name, 'pgtandem_')";

    private static final String SIGNING_KEY_READERS = """
            SELECT rolname FROM pg_roles WHERE rolcanlogin AND NOT rolsuper AND NOT pg_has_role(oid, current_user, 'MEMBER')
                AND pg_has_role(oid, to_regrole('pg_read_all_data'), 'MEMBER') ORDER BY 1
            """;

    /**
     * Lists the ordinary roles that can dump the database today and could not read our tables. It lists none if the
     * database has no tables.
     */
    private static final String DUMPING_ROLES = """
            WITH relations AS (
                SELECT c.oid, relowner FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p') AND %s)
            SELECT rolname FROM pg_roles r
            WHERE rolcanlogin AND NOT rolsuper AND NOT pg_has_role(r.oid, current_user, 'USAGE')
                AND NOT coalesce(pg_has_role(r.oid, to_regrole('pg_read_all_data'), 'USAGE'), false)
                AND (SELECT bool_and(has_table_privilege(r.oid, oid, 'SELECT')) FROM relations) ORDER BY 1
            """.formatted(Relation.IS_USER_RELATION);

    private final CheckFindings findings;
    private final PgConnection connection;

    FootprintChecks(CheckFindings findings, PgConnection connection) {
        this.findings = findings;
        this.connection = connection;
    }

    /**
     * Reports what we will create on the source, and who would notice.
     *
     * @param withTriggers whether event triggers will record DDL
     */
    void checkSource(boolean withTriggers) {
        findings.plan(
                "source: create schema pgtandem, and a publication and a replication slot named pgtandem_<id>, with a temporary copy while a backlog is read");
        findings.plan(
                "source: list the tables that we set to FULL in publications named pgtandem_<id>_was_*, which publish nothing");
        if (withTriggers) {
            findings.plan("source: create event triggers named pgtandem_*, which record DDL and publish new tables"
                    + (connection.major() < CaptureTriggers.FIRST_WITH_MESSAGES
                            ? ", and the empty table pgtandem.ddl_log, which every role may read"
                            : ""));
        }
        findings.plan("source: after "
                + (withTriggers ? "DROP INDEX CONCURRENTLY of a table's replica identity" : "a table loses its key")
                + ", its updates fail until we have repaired it, which takes up to a second while we are running");
        findings.plan(
                "source: an ordinary role restores its dumps without our objects, by `pg_restore -l DUMP | grep -vE ' pgtandem( |_[^ ]* )' > LIST; pg_restore -L LIST ... DUMP`");
        findings.warnOf(
                connection.queryStrings(OTHER_SLOTS),
                "these other readers of the source will get logical messages of ours, if they ask for messages",
                "Their prefix is pgtandem, and they are empty or encrypted. Built-in subscribers get none.",
                "To hide them from Debezium, set message.prefix.exclude.list=pgtandem; from wal2json, filter-msg-prefixes=pgtandem.");
        if (connection.queryBoolean(
                "SELECT true FROM pg_stat_activity WHERE starts_with(application_name, 'Patroni')")) {
            findings.warning(
                    "the source is run by Patroni, which drops replication slots that it does not know",
                    null,
                    "Unless it is there, add an entry with type logical and plugin pgoutput to its ignore_slots.");
        }
        if (withTriggers) {
            findings.warnOf(
                    connection.queryStrings(SIGNING_KEY_READERS),
                    "these members of pg_read_all_data can read the key that signs the source's DDL, and so could forge some",
                    null,
                    "If they are not trusted with that, grant them SELECT on the application's tables instead, or use --ddl off.");
        }
    }

    /** Checks a database in which our state tables will be created. */
    void checkTarget() {
        List<String> publications = Publication.forAllTablesNames(connection);
        String fix = "List its tables by name, or from version 15 by TABLES IN SCHEMA, until `pgtandem drop`.";
        String message = "FOR ALL TABLES publication " + Lists.abbreviate(publications) + " on the "
                + findings.userSide(connection.side()) + " would take in the tables that hold our state";
        if (!publications.isEmpty() && !connection.queryStrings(OTHER_SLOTS).isEmpty()) {
            findings.obstacle(message, "Its subscribers would stop at our first row.", fix);
        } else if (!publications.isEmpty()) {
            findings.warning(message, "Nobody reads it now, but a subscriber would stop at our first row.", fix);
        }
        findings.warnOf(
                connection.queryStrings(DUMPING_ROLES),
                "these roles can dump the " + findings.userSide(connection.side())
                        + " today, and may not read the tables that will hold our state",
                null,
                "Add --exclude-schema=pgtandem to their pg_dump.");
    }
}
