package org.pgtandem.internal.target.store;

import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.pg.PgConnection;

/**
 * Stores row filters and column lists, by the source OID of the table for which each was given. A filter remains when
 * its table is removed from the subscription.
 */
public final class FilterStore {
    private final PgConnection target;
    private final String id;

    FilterStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    public Map<Long, Filter> all() {
        return target
                .query(
                        "SELECT source_oid, condition, columns FROM pgtandem.filters WHERE subscription = ?",
                        row -> Map.entry(row.number(1), new Filter(row.text(2), row.textArray(3))),
                        id)
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    public void save(Map<Long, Filter> filters) {
        filters.forEach((oid, filter) -> target.update(
                "INSERT INTO pgtandem.filters VALUES (?, ?::oid, ?, ?) ON CONFLICT (subscription, source_oid) DO UPDATE SET (condition, columns) = (excluded.condition, excluded.columns)",
                id,
                oid,
                filter.condition(),
                filter.columns()));
    }
}
