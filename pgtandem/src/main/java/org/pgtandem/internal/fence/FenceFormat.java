package org.pgtandem.internal.fence;

import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.storage.CommentTable;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.pg.storage.StoredFormat;
import org.pgtandem.internal.util.Resources;

/** The stored format of a fence, on the source or the target. The fence can outlast the subscription. */
final class FenceFormat {
    static final CommentTable CLAIMS = CommentTable.of(
            "fence_holders",
            "subscription text, name text, side text, peer text, stage text, attempt text, way_back text, scope text, peer_address text, peer_scope text");

    /**
     * Has a row for each time that the whole database was fenced, with the script that undoes the read-only default.
     * The script is set to null once it has run.
     */
    static final CommentTable UNDO = CommentTable.of("fence_undo", "raised timestamptz, script text");

    /** A PL/pgSQL block that drops all of the fence's objects, and the schema if that leaves it empty. */
    static final String DROP = Resources.read(FenceFormat.class, "drop.sql").strip();

    private static final StoredFormat FORMAT = StoredFormat.ofCommentTables("fence_format", CLAIMS, UNDO)
            .migratedBy(FenceFormat::runningCutover, FenceFormat::migrateTo2);

    /**
     * Converts the undo scripts of format 1. They name the database, so running one in a clone on the same server would
     * make the original writable.
     */
    private static final String UNDO_OF_1 = """
            SELECT raised, regexp_replace(nullif(script, ''), '^ALTER DATABASE (?:"(?:[^"]|"")*"|[^ "]+) ([^;]*);',
                'SELECT pgtandem.fence_restore_default(''\\1'');')
            FROM pgtandem.fence_undo_1
            """;

    private FenceFormat() {}

    static boolean exists(PgConnection connection) {
        return FORMAT.exists(connection);
    }

    /** Creates the fence's tables and functions. Call inside a transaction. */
    static void create(PgConnection connection) {
        FORMAT.createIfMissing(connection);
        createFunctions(connection);
    }

    private static void createFunctions(PgConnection connection) {
        connection.execute(Resources.read(FenceFormat.class, "functions.sql")
                .replace(
                        "@IDENTITY@",
                        Sql.literal(DatabaseIdentity.of(connection).key()))
                .replace("@LOCK_CLASS@", String.valueOf(OwnSchema.LOCK_CLASS))
                .replace("@IS_USERS@", Relation.IS_USER_RELATION));
    }

    private static Optional<String> runningCutover(PgConnection connection) {
        return CutoverLocks.ofDatabase(connection)
                .holderPid()
                .filter(pid -> pid != connection.pid())
                .map(pid -> "a cutover");
    }

    /**
     * Migrates from format 1. The triggers stay in place and their two functions are replaced, so a raised fence never
     * lets a write through.
     */
    private static void migrateTo2(PgConnection connection) {
        connection.execute("""
                ALTER TABLE pgtandem.fence_holders RENAME TO fence_holders_1;
                ALTER TABLE pgtandem.fence_undo RENAME TO fence_undo_1;
                """ + CLAIMS.createScript() + UNDO.createScript());
        CLAIMS.insert(connection, "SELECT *, 'DATABASE', '', 'DATABASE' FROM pgtandem.fence_holders_1");
        UNDO.insert(connection, UNDO_OF_1);
        // The event triggers fire throughout the migration, so the old functions are dropped only once nothing calls
        // them.
        createFunctions(connection);
        connection.execute("""
                DROP FUNCTION pgtandem.fence_is_up(), pgtandem.fence_refuse();
                DROP TABLE pgtandem.fence_holders_1, pgtandem.fence_undo_1
                """);
        new Fence(connection).applyClaims();
        new ReadOnlyDefault(connection).allowLoginTriggers();
    }
}
