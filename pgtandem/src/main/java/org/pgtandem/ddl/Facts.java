package org.pgtandem.ddl;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** The facts of one command, by kind, in the order in which they were recorded. */
final class Facts {
    private final Map<String, List<Fact>> byKind = new HashMap<>();
    private final Map<String, List<Fact>> byRelation = new HashMap<>();

    void add(Fact fact) {
        byKind.computeIfAbsent(fact.kind(), unused -> new ArrayList<>()).add(fact);
        if (fact.kind().equals("relation")) {
            // A later description replaces an earlier one.
            Stream.of("relation", "subscriber", "table", "column", "filled")
                    .forEach(kind -> byRelation.remove(kind + fact.text(1)));
        }
        if (fact.elements().size() > 1) {
            byRelation
                    .computeIfAbsent(fact.kind() + fact.textOrNull(1), unused -> new ArrayList<>())
                    .add(fact);
        }
    }

    List<Fact> all(String kind) {
        return byKind.getOrDefault(kind, List.of());
    }

    /** Those whose first field is this relation. */
    List<Fact> about(long oid, String kind) {
        return byRelation.getOrDefault(kind + oid, List.of());
    }

    /** The first field of each. */
    List<String> texts(String kind) {
        return all(kind).stream().map(fact -> fact.text(1)).toList();
    }
}
