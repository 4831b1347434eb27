package org.pgtandem.internal.target.extension;

import static java.util.stream.Collectors.toMap;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.TableName;

/**
 * An extension's table or sequence on the source, and the relation of the same name that the target's extension has
 * created, if any.
 */
record RelationPair(ExtensionRelation original, Optional<ExtensionRelation> copy) {
    /**
     * Returns the selected relations of the extensions that the target has. A sequence is selected if any relation of
     * its extension is.
     */
    static List<RelationPair> selected(
            PgConnection source, PgConnection target, Selection selection, Set<Long> except) {
        List<ExtensionRelation> originals = selected(source, selection, except);
        if (originals.isEmpty()) {
            return List.of();
        }
        Map<TableName, ExtensionRelation> copies =
                ExtensionRelation.all(target).stream().collect(toMap(ExtensionRelation::name, relation -> relation));
        List<String> installed = target.queryStrings("SELECT extname FROM pg_extension");
        return originals.stream()
                .filter(original -> installed.contains(original.extension()))
                .map(original -> new RelationPair(
                        original,
                        Optional.ofNullable(copies.get(original.name()))
                                .filter(copy -> copy.extension().equals(original.extension())
                                        && copy.isSequence() == original.isSequence())))
                .toList();
    }

    static List<ExtensionRelation> selected(PgConnection source, Selection selection, Set<Long> except) {
        List<ExtensionRelation> all = ExtensionRelation.all(source);
        if (all.isEmpty()) {
            return all;
        }
        Relations relations = Relations.ofExtensions(source);
        Set<Relation> included = selection.included(relations);
        Set<Relation> excluded = selection.excluded(relations);
        List<ExtensionRelation> allowed = all.stream()
                .filter(each -> !except.contains(each.oid())
                        && relations
                                .find(each.oid())
                                .filter(found -> !excluded.contains(found))
                                .isPresent())
                .toList();
        List<ExtensionRelation> named = allowed.stream()
                .filter(each -> included.contains(relations.find(each.oid()).orElseThrow()))
                .toList();
        List<String> extensions =
                named.stream().map(ExtensionRelation::extension).distinct().toList();
        return allowed.stream()
                .filter(each -> each.isSequence() ? extensions.contains(each.extension()) : named.contains(each))
                .toList();
    }

    TableName name() {
        return original.name();
    }

    boolean haveSameVersion() {
        return copy.filter(found -> found.version().equals(original.version())).isPresent();
    }
}
