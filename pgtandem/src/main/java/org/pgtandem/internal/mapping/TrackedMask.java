package org.pgtandem.internal.mapping;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.NamePattern;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.model.Mask;

/**
 * A mask, with everything that has been learnt about its column. The three sets only grow.
 *
 * @param pattern the user's table pattern; empty for a derived mask, whose column is computed from a masked column
 * @param column together with the pattern, identifies the mask in storage
 * @param names every name that the column has had
 * @param tables every table that the mask applies to, whether it has the column or not
 * @param columns the masked columns, each as a table's OID, a colon and a column's number
 */
public record TrackedMask(
        String pattern,
        String column,
        Mask.Method method,
        String replacement,
        Set<String> names,
        Set<Long> tables,
        Set<String> columns) {
    public static TrackedMask of(Mask given) {
        return untracked(given.table(), given.column(), given.method(), given.replacement(), given.column());
    }

    private static TrackedMask untracked(
            String pattern, String column, Mask.Method method, String replacement, String name) {
        return new TrackedMask(
                pattern, column, method, replacement, new HashSet<>(Set.of(name)), new HashSet<>(), new HashSet<>());
    }

    /**
     * Returns a derived mask with the same method and replacement, for columns of this name that are computed from this
     * mask's column.
     */
    TrackedMask derivedFor(String name) {
        return untracked("", name + "=" + method + ":" + replacement, method, replacement, name);
    }

    boolean isDerived() {
        return pattern.isEmpty();
    }

    public boolean hasSameIdAs(TrackedMask other) {
        return pattern.equals(other.pattern) && column.equals(other.column);
    }

    boolean matches(TableName name) {
        return !isDerived() && new NamePattern(pattern).matchesInAnySchema(name);
    }

    boolean covers(long oid, String name) {
        return tables.contains(oid) && names.contains(name);
    }

    long countColumnsIn(long oid) {
        String prefix = oid + ":";
        return columns.stream().filter(each -> each.startsWith(prefix)).count();
    }

    /**
     * Returns whether one of the table's masked columns is not among the present columns under any known name. It may
     * then be there under a name that we have never seen.
     */
    boolean isMissingFrom(long oid, List<String> present) {
        return present.stream().filter(names::contains).count() < Math.max(1, countColumnsIn(oid));
    }

    /** The names of a table's columns by their numbers. */
    static Map<Integer, String> byNumber(Table table) {
        return table.columns().stream().collect(Collectors.toMap(Column::number, Column::name));
    }

    /** Applies the mask to this table, and records which of its columns is the masked one. */
    public void track(Table table) {
        track(table.oid(), byNumber(table));
    }

    /** Applies the mask to a table whose column names are given by number. Returns whether the mask has changed. */
    boolean track(long oid, Map<Integer, String> numbered) {
        boolean changed = tables.add(oid);
        for (Map.Entry<Integer, String> each : numbered.entrySet()) {
            String key = oid + ":" + each.getKey();
            if (names.contains(each.getValue()) || columns.contains(key)) {
                changed |= names.add(each.getValue());
                changed |= columns.add(key);
            }
        }
        return changed;
    }
}
