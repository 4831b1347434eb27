package org.pgtandem.internal.check.inventory;

import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.model.Difference;

/**
 * An object of the source, or its rows or value, that is not replicated although there is no reason to leave it out.
 *
 * @param identity its type and name, such as {@code view public.v}
 */
public record UnreplicatedObject(Kind kind, String identity) {
    /** Which part of the object is not replicated. */
    public enum Kind {
        OBJECT("only on the source", "Create it on the target."),
        ROWS("nothing replicates its rows", "Run `pgtandem add` for the table."),
        VALUE("nothing sets its value on the target", "Run `pgtandem wait`, which looks for new sequences.");

        private final String description;
        private final String remedy;

        Kind(String description, String remedy) {
            this.description = description;
            this.remedy = remedy;
        }
    }

    public Difference difference() {
        return new Difference(Difference.Kind.MISSING, identity, kind == Kind.OBJECT ? "" : kind.description);
    }

    public DifferenceStore.Entry entry() {
        return new DifferenceStore.Entry(
                DifferenceStore.Kind.MISSING, identity, kind.description, kind.remedy, kind.name());
    }
}
