package org.pgtandem.internal.stream.format;

import java.util.IdentityHashMap;
import java.util.function.Function;
import org.pgtandem.output.TableDefinition;

/** Caches what a format derives from a table's definition, by the definition's object identity. */
final class PerTableCache<T> {

    /** The cache is cleared above this size, so that short-lived tables cannot fill the heap. */
    private static final int MAX_ENTRIES = 2000;

    private final Function<TableDefinition, T> derive;
    private final IdentityHashMap<TableDefinition, T> entries = new IdentityHashMap<>();

    PerTableCache(Function<TableDefinition, T> derive) {
        this.derive = derive;
    }

    T of(TableDefinition table) {
        if (entries.size() > MAX_ENTRIES) {
            entries.clear();
        }
        return entries.computeIfAbsent(table, derive);
    }
}
