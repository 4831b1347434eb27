package org.pgtandem.internal.subscription.cutover;

import static java.util.stream.Collectors.toSet;

import java.util.Set;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.target.schema.ObjectMismatch;
import org.pgtandem.internal.target.schema.SchemaComparison;
import org.pgtandem.internal.target.store.DifferenceStore;

/** Compares the two schemas for a cutover, and records how they differ. */
final class SchemaMatch {
    private final CutoverSides sides;

    SchemaMatch(CutoverSides sides) {
        this.sides = sides;
    }

    /**
     * Compares the schemas, and stores the differences.
     *
     * @param catchUp waits until the target has replayed all DDL in flight. A difference counts only if it is still
     *     there afterwards
     */
    void compareAndRecord(Runnable catchUp) {
        if (sides.settings().noSchema()) {
            return;
        }
        Set<DifferenceStore.Entry> found = compare();
        if (!found.isEmpty()) {
            catchUp.run();
            Set<String> suspected =
                    found.stream().map(DifferenceStore.Entry::name).collect(toSet());
            found = compare().stream()
                    .filter(entry -> suspected.contains(entry.name()))
                    .collect(toSet());
        }
        sides.state().differences().replace(DifferenceStore.Kind.DEFINITION, found);
    }

    private Set<DifferenceStore.Entry> compare() {
        return new SchemaComparison(new BothSides<>(sides.source(), sides.target()), sides.settings(), sides.id())
                .mismatches().stream().map(ObjectMismatch::entry).collect(toSet());
    }
}
