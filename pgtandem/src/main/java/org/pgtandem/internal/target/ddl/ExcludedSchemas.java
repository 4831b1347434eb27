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
 * The source's schemas that are excluded entirely and do not exist on the target. A reverse subscription excludes the
 * schemas of the new primary's other users in this way. Their functions, types and privileges must not be replicated,
 * any more than their tables.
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

    /** Whether a command that touches no relation concerns one of these schemas, or an object in one. */
    boolean areAffectedBy(DdlCommand command) {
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
                .filter(text -> isNamedIn(text) || createsInExcludedSchema(command, text))
                .isPresent();
    }

    /** Whether the text names one of these schemas. Such a statement could only fail on the target. */
    private boolean isNamedIn(SqlText text) {
        return IntStream.range(0, text.size())
                .filter(index -> text.hasAt(index + 1, ".") || text.hasAt(index - 1, "schema"))
                .mapToObj(text::nameAt)
                .anyMatch(name -> !name.isEmpty() && names.contains(name.get(0)));
    }

    /**
     * Whether the command creates an unqualified object while one of these schemas is first in the search path, so that
     * the object goes into that schema.
     */
    private boolean createsInExcludedSchema(DdlCommand command, SqlText text) {
        List<String> path = command.sessionContext().searchPath();
        if (path.isEmpty() || !names.contains(path.get(0)) || !command.tag().matches("CREATE (?!SCHEMA).*")) {
            return false;
        }
        String kind =
                command.tag().substring(command.tag().lastIndexOf(' ') + 1).toLowerCase(Locale.ROOT);
        if (!text.contains(kind) || (kind.equals("extension") && text.contains("schema"))) {
            return false;
        }
        int name = text.find(kind) + 1;
        return text.nameAt(text.hasAt(name, "if", "not", "exists") ? name + 3 : name)
                        .size()
                == 1;
    }
}
