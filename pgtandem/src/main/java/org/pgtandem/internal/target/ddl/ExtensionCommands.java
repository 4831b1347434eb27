package org.pgtandem.internal.target.ddl;

import java.util.List;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.dump.AdoptedObjects;

/** Recognises the harmless failures of a replayed {@code ALTER EXTENSION}. */
final class ExtensionCommands {
    private static final String[] NO_SUCH_OBJECT = {
        DatabaseException.UNDEFINED_TABLE, DatabaseException.UNDEFINED_SCHEMA, "42704", "42883"
    };

    private static final String LEADS_TO_INSTALLED = """
            SELECT true FROM pg_extension, pg_extension_update_paths(extname)
            WHERE extname = ?::name AND source = ? AND target = extversion AND path IS NOT NULL
                AND NOT EXISTS (SELECT FROM pg_extension_update_paths(extname) back WHERE back.source = extversion AND back.target = ? AND back.path IS NOT NULL)
            """;

    private ExtensionCommands() {}

    /**
     * Whether the failed command can be left out. ADD or DROP can fail because the object is not replicated, or because
     * it was created from the source's catalog and is a member already. UPDATE can fail because the target has a later
     * version of the extension.
     */
    static boolean isNeedless(PgConnection target, DdlCommand command, SqlText script, DatabaseException failure) {
        if (!command.is("ALTER EXTENSION")) {
            return false;
        }
        if (script.has(3, "add") || script.has(3, "drop")) {
            return failure.hasState(NO_SUCH_OBJECT) || failure.hasState(AdoptedObjects.ALREADY_A_MEMBER);
        }
        List<String> name = script.nameAt(2);
        if (!script.has(3, "update", "to") || name.size() != 1) {
            return false;
        }
        String version = script.between(5, 6).replaceAll("['\"]", "");
        return target.queryBoolean(LEADS_TO_INSTALLED, name.get(0), version, version);
    }
}
