package org.pgtandem.internal.source.store;

import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.storage.CommentTable;
import org.pgtandem.internal.pg.storage.StoredFormat;
import org.pgtandem.internal.source.FullIdentities;
import org.pgtandem.internal.source.ddl.CaptureTriggers;

/**
 * Defines what a source stores about its subscribers, streams included, and migrates from format version 1, which used
 * ordinary tables.
 */
public final class SourceFormat {
    /**
     * One row for each subscriber. {@code source} is this database's identity when the subscriber registered, so it
     * does not match in a copy of the database. {@code target} is the target of the last run as the user gave it, and
     * {@code target_server} is how that server describes itself.
     */
    public static final CommentTable SUBSCRIBERS = CommentTable.of(
            "subscribers",
            "id text, name text, target text, sets_full boolean, captures boolean, triggers text, source text, target_server text");

    /** The patterns that decide which new tables the event triggers publish. */
    public static final CommentTable PATTERNS =
            CommentTable.of("patterns", "subscription text, kind text, schema_pattern text, name_pattern text");

    /** The index that was a table's identity before we set it to FULL. */
    public static final CommentTable IDENTITY_INDEXES =
            CommentTable.of("identity_indexes", "table_oid oid, table_name text, index_name text");

    public static final StoredFormat FORMAT = StoredFormat.ofCommentTables(
                    "source_format", SUBSCRIBERS, PATTERNS, IDENTITY_INDEXES)
            .migratedBy(SourceFormat::activeReader, SourceFormat::toVersion2);

    /**
     * Selects the original identities that version 1 stored, for subscriptions that still have their slot or publish
     * the table. In a restored dump the stored OIDs mean nothing, and there the subscription has no slot.
     */
    private static final String OLD_IDENTITIES = """
            SELECT subscription, table_oid, original FROM pgtandem.identities JOIN pg_class c ON c.oid = table_oid
            WHERE relreplident = 'f' AND relpersistence = 'p' AND (
                EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = 'pgtandem_' || subscription AND database = current_database())
                OR EXISTS (SELECT FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
                    WHERE prrelid = table_oid AND pubname = 'pgtandem_' || subscription))
            """;

    /** Drops the functions of version 1's triggers that no function of the same name and parameters replaces. */
    private static final String DROP_OLD_FUNCTIONS =
            "DROP FUNCTION IF EXISTS pgtandem.effects, pgtandem.is_selected, pgtandem.lineage, pgtandem.record_end, pgtandem.relation_of";

    private SourceFormat() {}

    /** Migrates what an earlier release stored on a source. Call it before reading the slot or running a stream. */
    public static void migrate(PgConnection source) {
        // State that another role owns is left to the checks, which tell the user how to get access to it.
        if (isReadable(source)) {
            FORMAT.exists(source);
        }
    }

    /** Returns whether our role may read the list of subscribers. This method migrates nothing. */
    public static boolean isReadable(PgConnection source) {
        return source.queryBoolean(
                "SELECT true FROM pg_class WHERE relname = 'subscribers' AND relnamespace = to_regnamespace('pgtandem') AND pg_has_role(relowner, 'USAGE')");
    }

    /**
     * Returns the name of a subscriber that is reading its slot now, which prevents the migration. A version 1 reader
     * does not ask for logical messages, and would miss all later DDL.
     */
    private static Optional<String> activeReader(PgConnection source) {
        return source.queryFirst("""
                SELECT name FROM pgtandem.subscribers
                WHERE EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pgtandem ' || id || ' stream')
                """, row -> Sql.literal(row.text(1)));
    }

    /**
     * Migrates from version 1. The slot still delivers the rows of the old DDL log table after that table is dropped,
     * since it decodes them with the historical catalog.
     */
    private static void toVersion2(PgConnection source) {
        // This call migrates the streams' state too. Otherwise version 1 could still start a stream here.
        StreamFormat.FORMAT.exists(source);
        CaptureTriggers triggers = new CaptureTriggers(source);
        boolean captures = triggers.areDefined();
        String versionBefore = source.queryString("SELECT coalesce(" + CaptureTriggers.VERSION + ", '')");
        source.execute(
                "ALTER TABLE pgtandem.subscribers RENAME TO old_subscribers; ALTER TABLE pgtandem.patterns RENAME TO old_patterns;"
                        + SUBSCRIBERS.createScript() + PATTERNS.createScript() + IDENTITY_INDEXES.createScript());
        record Full(String subscription, long oid, String original) {}
        for (Full full : source.query(OLD_IDENTITIES, row -> new Full(row.text(1), row.number(2), row.text(3)))) {
            new FullIdentities(source, full.subscription()).mark(full.oid(), full.original());
        }
        if (captures) {
            source.execute(DROP_OLD_FUNCTIONS);
            triggers.defineFunctions();
        }
        SUBSCRIBERS.insert(
                source,
                "SELECT id, name, target, sets_full, captures, CASE triggers WHEN ? THEN " + CaptureTriggers.VERSION
                        + " ELSE triggers END, " + DatabaseIdentity.KEY + ", NULL FROM pgtandem.old_subscribers",
                versionBefore);
        PATTERNS.insert(source, "TABLE pgtandem.old_patterns");
        source.execute(
                "DROP TABLE pgtandem.identities, pgtandem.old_patterns, pgtandem.old_subscribers; DROP SEQUENCE IF EXISTS pgtandem.statement_counter");
    }
}
