package org.pgtandem.internal.target.follow;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.Rebase;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;

/** Takes out of the source's schema what the target cannot have, or cannot have yet. */
final class WantedSchema {
    private final SchemaModel current;
    private final SourceReading reading;
    private final Set<ObjectId> incomplete = new HashSet<>();
    private SchemaModel model;

    WantedSchema(Rebase rebase, SourceReading reading) {
        this.current = rebase.current();
        this.reading = reading;
        this.model = rebase.wanted();
    }

    SchemaModel model() {
        return model;
    }

    /** Returns the roots of which a part has been put off. */
    Set<ObjectId> incomplete() {
        return incomplete;
    }

    /** Keeps NOT NULL off the columns that a table's column list leaves out, since they get no values. */
    void allowNulls(ObjectId table, Filter filter) {
        if (filter.columns().isEmpty() || !model.contains(table)) {
            return;
        }
        List<SchemaObject> nullable = new ArrayList<>();
        for (List<SchemaObject> level = List.of(model.get(table));
                !level.isEmpty();
                level = model.parentTablesOf(level.get(0))) {
            model.partsOf(level.get(0).id(), Kind.COLUMN).stream()
                    .filter(column -> !filter.columns().contains(column.name())
                            && !column.has(Property.GENERATED)
                            && !isAlreadyNotNull(column))
                    .forEach(column -> nullable.add(column.withoutNotNull()));
        }
        model = model.with(nullable);
    }

    /** Puts off creating and validating foreign keys, which need the rows of tables that are still to be copied. */
    void putOffForeignKeys() {
        List<SchemaObject> unvalidated = new ArrayList<>();
        Set<ObjectId> absent = new HashSet<>();
        for (SchemaObject key : model.all()) {
            SchemaObject old = current.find(key.id()).orElse(null);
            if (key.isForeignKey() && (old == null || old.differsFrom(key, Property.DEFINITION, Property.NOT_VALID))) {
                incomplete.add(model.rootOf(key).id());
                if (old == null) {
                    absent.add(key.id());
                } else {
                    unvalidated.add(key.withThoseOf(old, Property.NOT_VALID));
                }
            }
        }
        model = model.with(unvalidated).without(object -> absent.contains(object.id()));
    }

    /**
     * Leaves alone what the target's other users depend on: default privileges, and the owner and the privileges of a
     * schema that was there before, unless they only grow. The audit then reports such a change as a difference.
     */
    void spareOtherUsers() {
        model = model.without(object -> object.kind() == Kind.DEFAULT_PRIVILEGES)
                .with(current.roots().stream()
                        .filter(root -> root.kind() == Kind.DEFAULT_PRIVILEGES)
                        .toList())
                .map(object -> object.kind() == Kind.SCHEMA
                        ? current.find(object.id())
                                .map(old -> withPrivilegesOf(old, object))
                                .orElse(object)
                        : object);
    }

    /** Returns the source's objects as they are to be stored once the target has {@link #model}. */
    SchemaModel toStore(SchemaModel base) {
        return reading.model
                .without(object -> object.isForeignKey() && !model.contains(object.id()) && !base.contains(object.id()))
                .map(object -> object.isForeignKey() ? model.find(object.id()).orElse(object) : object);
    }

    private boolean isAlreadyNotNull(SchemaObject column) {
        return reading.base
                .find(column.id())
                .filter(old -> old.has(Property.NOT_NULL))
                .isPresent();
    }

    private static SchemaObject withPrivilegesOf(SchemaObject old, SchemaObject now) {
        return now.withThoseOf(
                old,
                old.properties().keySet().stream()
                        .filter(key -> key.equals(Property.OWNER) || key.startsWith(Property.GRANT))
                        .toArray(String[]::new));
    }
}
