package org.pgtandem.internal.target.ddl;

import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.dump.DumpEntry;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Rewrites a dump for the target's major version. Not even the target's pg_dump does that, because the source server
 * prints every expression and query in its own syntax.
 */
public final class DumpTranslation {
    private final Dialect dialect;
    private final Set<String> constraintNames;

    public DumpTranslation(Dialect dialect, List<DumpEntry> dump) {
        this.dialect = dialect;
        this.constraintNames = dump.stream()
                .map(DumpEntry::definition)
                .filter(definition -> definition.contains("_not_null"))
                .flatMap(definition -> NotNullClauses.constraintNames(SqlText.of(definition)).stream())
                .collect(Collectors.toSet());
    }

    public DumpEntry translate(DumpEntry entry) {
        dialect.obstacle(entry.definition()).ifPresent(cause -> {
            throw PgtandemException.blocked(Problem.of(
                    "cannot create " + entry.kind() + " " + entry.name() + " on the target",
                    cause,
                    "Change its definition on the source, or create it on the target by hand."));
        });
        String definition = entry.kind().endsWith("TABLE") || entry.kind().equals("DOMAIN")
                ? NotNullClauses.translate(SqlText.of(entry.definition()), dialect, constraintNames)
                        .text()
                : entry.definition();
        return entry.withStatements(dialect.translate(definition), dialect.translate(entry.dropStatement()));
    }
}
