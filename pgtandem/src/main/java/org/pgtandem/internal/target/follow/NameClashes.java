package org.pgtandem.internal.target.follow;

import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.target.ddl.ColumnValues;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Finds what the target has of its own under the name of an object that is new on the source. Taking that for the source's
 * would let the source's later changes replace or drop it. A copy that a user has made ahead of time is no clash.
 */
final class NameClashes {
    private static final Set<Kind> WITH_CODE = Set.of(Kind.ROUTINE, Kind.VIEW, Kind.MATERIALIZED_VIEW);

    private final PgConnection target;
    private final SourceReading reading;
    private final TargetModel onTarget;
    private final SchemaModel current;
    private final TableFollower tables;

    /** @param current the target's objects under the source's ids */
    NameClashes(
            PgConnection target,
            SourceReading reading,
            TargetModel onTarget,
            SchemaModel current,
            TableFollower tables) {
        this.target = target;
        this.reading = reading;
        this.onTarget = onTarget;
        this.current = current;
        this.tables = tables;
    }

    void requireNone() {
        // Without a stored model, nothing shows which objects are new.
        List<String> clashes = reading.changes.stored.isEmpty()
                ? List.of()
                : reading.model.all().stream()
                        .filter(object -> !reading.base.contains(object.id()) && current.contains(object.id()))
                        .filter(object -> hasOtherCode(object) || hasOwnValues(object))
                        .map(reading.model::describe)
                        .toList();
        if (!clashes.isEmpty()) {
            throw PgtandemException.blocked(Problem.of(
                    "the target has its own " + Lists.abbreviate(clashes),
                    "The source now has the same name, with another definition or other values.",
                    "Rename or drop the target's. The source's is then created."));
        }
    }

    private boolean hasOtherCode(SchemaObject object) {
        return WITH_CODE.contains(object.kind())
                && !onTarget.model
                        .get(Objects.requireNonNull(onTarget.roots.get(object.id())))
                        .hasSameText(object, Property.DEFINITION);
    }

    private boolean hasOwnValues(SchemaObject column) {
        ObjectId root = reading.model.rootOf(column).id();
        if (column.kind() != Kind.COLUMN
                || column.has(Property.GENERATED)
                || !reading.base.contains(root)
                || tables.find(root).filter(StoredTable::isReady).isEmpty()) {
            return false;
        }
        return ColumnValues.wereWritten(target, current.get(root), current.get(column.id()));
    }
}
