package org.pgtandem.internal.schema;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.schema.Differ.Obstacle;

/** Finds the objects that only the target has, and that a change would drop, break or move. */
final class Obstacles {
    private final ModelChange change;
    private final SchemaModel model;

    Obstacles(ModelChange change) {
        this.change = change;
        this.model = change.before();
    }

    List<Obstacle> find() {
        List<Obstacle> found = new ArrayList<>();
        for (SchemaObject own : model.all()) {
            // A part that is inherited, or is made by another part, is reported through the part that it comes from.
            if (own.id().isTargetOnly() && !own.has(Property.INHERITED)) {
                Drops.statementFor(own, model)
                        .ifPresent(drop -> own.requirements()
                                .flatMap(id -> model.find(id).stream())
                                .filter(used -> isHarmedBy(own, used))
                                .findFirst()
                                .ifPresent(used -> found.add(new Obstacle(
                                        model.describe(own), model.rootOf(own), used, remedy(used, drop)))));
            }
        }
        return found;
    }

    private boolean isHarmedBy(SchemaObject own, SchemaObject used) {
        return change.isRemoved(used.id())
                || (change.isRetyped(used.id()) && ModelChange.preventsRetyping(own))
                || (own.kind() == Kind.TABLE && isRenamedSchema(used));
    }

    private boolean isRenamedSchema(SchemaObject used) {
        return used.kind() == Kind.SCHEMA
                && change.after()
                        .find(used.id())
                        .filter(now -> !now.name().equals(used.name()))
                        .isPresent();
    }

    private String remedy(SchemaObject used, String drop) {
        return isRenamedSchema(used)
                ? "ALTER SCHEMA " + used.sqlName() + " RENAME TO "
                        + Sql.identifier(change.after().get(used.id()).name())
                : drop;
    }
}
