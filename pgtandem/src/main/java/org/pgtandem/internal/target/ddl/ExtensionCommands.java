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

    private static final String INSTALLED_IS_LATER = """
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
    static boolean isHarmlessFailure(
            PgConnection target, DdlCommand command, SqlText script, DatabaseException failure) {
        if (!command.is("ALTER EXTENSION")) {
            return false;
        }
        if (script.hasAt(3, "add") || script.hasAt(3, "drop")) {
            return failure.hasState(NO_SUCH_OBJECT) || failure.hasState(AdoptedObjects.ALREADY_A_MEMBER);
        }
        List<String> name = script.nameAt(2);
        if (!script.hasAt(3, "update", "to") || name.size() != 1) {
            return false;
        }
        String version = script.textBetween(5, 6).replaceAll("['\"]", "");
        return target.queryBoolean(INSTALLED_IS_LATER, name.get(0), version, version);
    }
}
