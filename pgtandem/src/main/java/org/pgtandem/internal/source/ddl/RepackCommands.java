package org.pgtandem.internal.source.ddl;

import java.util.stream.IntStream;
import org.pgtandem.internal.pg.catalog.RepackObjects;
import org.pgtandem.internal.pg.parser.SqlText;

/**
 * Recognises the statements that create {@linkplain RepackObjects pg_repack's working objects}. Its DROP statements
 * need no such treatment, because they all say IF EXISTS.
 */
final class RepackCommands {
    private RepackCommands() {}

    static boolean matches(DdlCommand command) {
        return !command.isDrop()
                && command.text()
                        .filter(text ->
                                isOnTrigger(text) || (command.relations().isEmpty() && namesWorkingObject(text)))
                        .isPresent();
    }

    private static boolean isOnTrigger(SqlText text) {
        return (text.hasAt(0, "create", "trigger", "repack_trigger") && text.contains("repack", ".", "repack_trigger"))
                || (text.hasAt(0, "alter", "table")
                        && text.hasAt(text.size() - 4, "enable", "always", "trigger", "repack_trigger"));
    }

    /**
     * Whether the statement contains a name like that of a working object. The caller rules out a user's table of such
     * a name, which the trigger would have described among the command's relations.
     */
    private static boolean namesWorkingObject(SqlText text) {
        return IntStream.range(0, text.size() - 2)
                .anyMatch(index -> text.hasAt(index, "repack", ".")
                        && text.token(index + 2).value().matches("(pk|log|table)_\\d+"));
    }
}
