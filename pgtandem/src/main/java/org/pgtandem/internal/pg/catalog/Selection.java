package org.pgtandem.internal.pg.catalog;

import static java.util.stream.Collectors.toSet;

import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/** The patterns that choose the tables to replicate. With no include pattern, all tables are included. */
public record Selection(List<String> includes, List<String> excludes) {
    /**
     * The result of applying a selection to a database.
     *
     * @param tables the tables whose rows are replicated
     * @param emptyParents the tables that are not selected, but that a selected table inherits from
     * @param leftOut the relations that do not go to the target
     */
    public record Chosen(
            Relations relations, List<Relation> tables, List<Relation> emptyParents, List<Relation> leftOut) {
        public List<Long> tableOids() {
            return tables.stream().map(Relation::oid).toList();
        }

        /**
         * Chooses exactly the wanted tables. Other kinds of relation are left out only if they are excluded. A sequence
         * that a column owns stays with its table, even if an exclude pattern such as {@code audit*} matches the
         * sequence's name.
         */
        private static Chosen of(Relations relations, Set<Relation> wanted, Set<Relation> excluded) {
            Set<Relation> needed = new HashSet<>(wanted);
            wanted.forEach(table -> needed.addAll(relations.ancestors(table)));
            return new Chosen(
                    relations,
                    relations.all().stream()
                            .filter(each -> each.isLeafTable() && wanted.contains(each))
                            .toList(),
                    relations.all().stream()
                            .filter(each -> each.isLeafTable() && needed.contains(each) && !wanted.contains(each))
                            .toList(),
                    relations.all().stream()
                            .filter(each -> !needed.contains(each) && (each.isTable() || excluded.contains(each)))
                            .filter(each -> relations
                                    .owningTable(each)
                                    .filter(needed::contains)
                                    .isEmpty())
                            .toList());
        }
    }

    public Chosen apply(Relations relations) {
        Set<Relation> excluded = excluded(relations);
        Set<Relation> wanted = included(relations);
        wanted.removeIf(relation -> !relation.isTable() || excluded.contains(relation));
        return Chosen.of(relations, wanted, excluded);
    }

    /**
     * Chooses the given tables, whether or not the patterns match them. A partitioned table does not include its
     * partitions.
     */
    public Chosen chooseExactly(Relations relations, Collection<Long> tableOids) {
        Set<Long> oids = Set.copyOf(tableOids);
        return Chosen.of(
                relations,
                relations.all().stream()
                        .filter(relation -> oids.contains(relation.oid()))
                        .collect(toSet()),
                excluded(relations));
    }

    public Set<Relation> included(Relations relations) {
        return includes.isEmpty() ? new HashSet<>(relations.all()) : matching(relations, includes);
    }

    public Set<Relation> excluded(Relations relations) {
        return matching(relations, excludes);
    }

    private static Set<Relation> matching(Relations relations, List<String> patterns) {
        return patterns.stream()
                .flatMap(pattern -> relations.matching(new NamePattern(pattern)).stream())
                .collect(Collectors.toCollection(HashSet::new));
    }
}
