package org.pgtandem.model;

import java.util.List;

/**
 * Options for adding tables to a subscription. Instances are immutable, so each method that sets an option returns a
 * copy.
 */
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

    /**
     * Sets whether rows that the target's tables already have are replaced. By default, a table that has rows on the
     * target is refused.
     */
    public AddOptions replacing(boolean replace) {
        return new AddOptions(replace, filters);
    }

    /** Sets filters for the added tables. A table that matches none of them keeps any filter that it had before. */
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
