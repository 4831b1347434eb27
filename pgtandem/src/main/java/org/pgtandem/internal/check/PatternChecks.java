package org.pgtandem.internal.check;

import java.util.List;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.catalog.NamePattern;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;

/** Checks that each pattern of {@code --table} and {@code --exclude} matches something on the source. */
final class PatternChecks {
    private PatternChecks() {}

    /**
     * Adds an obstacle for each {@code --table}, and a warning for each {@code --exclude}, that matches nothing.
     *
     * @param selectable the relations that a pattern may name
     */
    static void check(CheckFindings findings, Selection selection, List<Relations> selectable) {
        for (String pattern : selection.includes()) {
            if (matching(selectable, pattern).noneMatch(Relation::isTable)) {
                findings.obstacle("no table on the source matches --table " + pattern, null, NamePattern.HINT);
            }
        }
        findings.warnOf(
                selection.excludes().stream()
                        .filter(pattern ->
                                matching(selectable, pattern).findAny().isEmpty())
                        .toList(),
                "nothing on the source matches --exclude",
                null,
                null);
    }

    private static Stream<Relation> matching(List<Relations> selectable, String pattern) {
        return selectable.stream().flatMap(relations -> relations.matching(new NamePattern(pattern)).stream());
    }
}
