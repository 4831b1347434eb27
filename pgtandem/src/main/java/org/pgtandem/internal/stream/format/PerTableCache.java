package org.pgtandem.internal.stream.format;

import java.util.IdentityHashMap;
import java.util.function.Function;
import org.pgtandem.output.TableDefinition;

/** Caches what a format derives from a table's definition, by the definition's object identity. */
final class PerTableCache<T> {

    /** The cache is cleared above this size, so that short-lived tables cannot fill the heap. */
    private static final int MOST_KEPT = 2000;

    private final Function<TableDefinition, T> derive;
    private final IdentityHashMap<TableDefinition, T> kept = new IdentityHashMap<>();

    PerTableCache(Function<TableDefinition, T> derive) {
        this.derive = derive;
    }

    T of(TableDefinition table) {
        if (kept.size() > MOST_KEPT) {
            kept.clear();
        }
        return kept.computeIfAbsent(table, derive);
    }
}
