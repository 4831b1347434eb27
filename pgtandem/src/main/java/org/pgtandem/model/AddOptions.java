package org.pgtandem.model;

import java.util.List;

/** How to add tables to a subscription. Immutable. */
public final class AddOptions {
    private final boolean replace;
    private final List<TableFilter> filters;

    private AddOptions(boolean replace, List<TableFilter> filters) {
        this.replace = replace;
        this.filters = filters;
    }

    public static AddOptions defaults() {
        return new AddOptions(false, List.of());
    }

    /** Whether rows that the target's tables have already are replaced. If not, such a table is refused. */
    public AddOptions replacing(boolean replace) {
        return new AddOptions(replace, filters);
    }

    /** Filters for the added tables. A table that none matches keeps the filter that it had before, if any. */
    public AddOptions filtered(List<TableFilter> filters) {
        return new AddOptions(replace, List.copyOf(filters));
    }

    public boolean replace() {
        return replace;
    }

    public List<TableFilter> filters() {
        return filters;
    }
}
