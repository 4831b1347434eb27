package org.pgtandem.internal.target.ddl;

import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.DroppedObject;

/**
 * The source's schemas that are excluded whole and that the target does not have. A way back has those of the new
 * primary's other users, whose functions, types and privileges must stay there like their tables.
 */
final class ExcludedSchemas {
    private static final String QUERY = """
            SELECT (parse_ident(quoted))[1] FROM pgtandem.subscription, unnest(excludes) pattern, substring(pattern FROM '^("(?:[^"]|"")+")[.][*]$') quoted
            WHERE id = ? AND quoted IS NOT NULL AND to_regnamespace(quoted) IS NULL
            """;

    private final Set<String> names;

    ExcludedSchemas(PgConnection target, String id) {
        this.names = Set.copyOf(target.queryStrings(QUERY, id));
    }

    /** Whether a command that is about no relation is about one of them, or about an object in one. */
    boolean have(DdlCommand command) {
        if (names.isEmpty()) {
            return false;
        }
        if (command.isDrop()) {
            return !command.dropped().isEmpty()
                    && command.dropped().stream()
                            .filter(DroppedObject::original)
                            .allMatch(dropped -> dropped.type().equals("schema")
                                    ? names.contains(dropped.name())
                                    : isNamedIn(SqlText.of(dropped.identity())));
        }
        return command.text()
                .filter(text -> isNamedIn(text) || createsInOne(command, text))
                .isPresent();
    }

    /** Such a statement could only fail on the target. */
    private boolean isNamedIn(SqlText text) {
        return IntStream.range(0, text.size())
                .filter(place -> text.has(place + 1, ".") || text.has(place - 1, "schema"))
                .mapToObj(text::nameAt)
                .anyMatch(name -> !name.isEmpty() && names.contains(name.get(0)));
    }

    /** An object whose name is not qualified goes into the first schema of the path. */
    private boolean createsInOne(DdlCommand command, SqlText text) {
        List<String> path = command.sessionContext().searchPath();
        if (path.isEmpty() || !names.contains(path.get(0)) || !command.tag().matches("CREATE (?!SCHEMA).*")) {
            return false;
        }
        String kind =
                command.tag().substring(command.tag().lastIndexOf(' ') + 1).toLowerCase(Locale.ROOT);
        return text.contains(kind) && text.nameAt(text.find(kind) + 1).size() == 1;
    }
}
