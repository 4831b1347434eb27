package org.pgtandem.internal.stream;

import static java.util.function.UnaryOperator.identity;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.RowTransform;
import org.pgtandem.internal.mapping.TableVersion;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ModelEntries;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaDelta;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.output.ObjectChange;
import org.pgtandem.output.TableChange;
import org.pgtandem.output.TableStructure;

/** Describes to a plugin what a DDL command has changed, so that it need not read SQL. */
final class StructuredChanges {
    record Table(long id, Optional<TableStructure> before, Optional<TableStructure> after) implements TableChange {}

    private record Structure(String schema, String name, List<TableStructure.Column> columns, List<String> key)
            implements TableStructure {}

    private record Field(int id, String name, String type, boolean isGenerated, boolean isMasked)
            implements TableStructure.Column {}

    private record Changed(
            String kind, Optional<String> nameBefore, Optional<String> nameAfter, Optional<String> definition)
            implements ObjectChange {}

    /** The properties that change without a user having changed the object. */
    private static final Set<String> INCIDENTAL =
            Set.of(Property.LAST_COLUMN, Property.MISSING_VALUE, ModelEntries.REDACTED);

    private StructuredChanges() {}

    /** Returns a table as an entry of the history has it. The masks must know what they knew at that entry. */
    static TableStructure structureOf(StreamTable table, Mapping mapping) {
        TableLayout layout = table.layout();
        RowTransform masks = mapping.rowTransform(
                new TableVersion(
                        table.oid(),
                        layout.name(),
                        layout.columns(),
                        table.columnNamesByAttnum(),
                        Set.copyOf(layout.columns()),
                        Set.of()),
                index -> identity());
        List<TableStructure.Column> columns = new ArrayList<>();
        for (String name : layout.columns()) {
            int index = columns.size();
            columns.add(new Field(
                    table.attnums().get(index).intValue(),
                    name,
                    masks.makesText(index)
                            ? DataType.TEXT.name()
                            : layout.types().get(index),
                    layout.generated().contains(name),
                    masks.masks(index)));
        }
        TargetName name = mapping.targetName(layout.name());
        return new Structure(name.schema(), name.name(), List.copyOf(columns), List.copyOf(layout.key()));
    }

    /** Returns the objects that a delta changes, without what the changes of the tables with these ids already tell. */
    static List<ObjectChange> objectsOf(SchemaDelta delta, Set<Long> tables) {
        return Stream.concat(delta.removed(), delta.after().all().stream())
                .filter(object -> differs(delta, object.id()) && !isToldByItsTable(delta, object, tables))
                .<ObjectChange>map(object -> new Changed(
                        object.kind().name().toLowerCase(Locale.ROOT).replace('_', ' '),
                        nameIn(delta.before(), object.id()),
                        nameIn(delta.after(), object.id()),
                        delta.after().find(object.id()).flatMap(StructuredChanges::definitionOf)))
                .toList();
    }

    private static boolean differs(SchemaDelta delta, ObjectId id) {
        SchemaObject old = delta.before().find(id).orElse(null);
        SchemaObject now = delta.after().find(id).orElse(null);
        return old == null
                || now == null
                || !old.sqlName().equals(now.sqlName())
                || !INCIDENTAL.containsAll(old.changedKeys(now));
    }

    private static boolean isToldByItsTable(SchemaDelta delta, SchemaObject object, Set<Long> tables) {
        boolean changesNotNull = delta.after()
                .find(object.id())
                .filter(now -> now.has(Property.NOT_NULL)
                        != delta.before()
                                .find(now.id())
                                .filter(old -> old.has(Property.NOT_NULL))
                                .isPresent())
                .isPresent();
        return (object.kind() == Kind.TABLE || (object.kind() == Kind.COLUMN && !changesNotNull))
                && tables.contains(object.id().oid());
    }

    private static Optional<String> nameIn(SchemaModel model, ObjectId id) {
        return model.find(id).map(object -> nameOf(object, model));
    }

    private static String nameOf(SchemaObject object, SchemaModel model) {
        if (object.parent() == null) {
            return (object.schema().isEmpty() ? "" : Sql.readable(object.schema()) + ".")
                    + Sql.readable(object.name())
                    + (object.kind() == Kind.ROUTINE ? "(" + object.text(Property.ARGUMENTS) + ")" : "");
        }
        boolean isNamed = !object.name().isEmpty() && object.kind() != Kind.INHERITANCE;
        return nameOf(model.parentOf(object), model) + (isNamed ? "." + Sql.readable(object.name()) : "");
    }

    private static Optional<String> definitionOf(SchemaObject object) {
        return object.kind() == Kind.COLUMN || object.kind() == Kind.DOMAIN
                ? Optional.of(object.text(Property.TYPE) + (object.has(Property.NOT_NULL) ? " NOT NULL" : ""))
                : object.find(Property.DEFINITION).map(String::strip).filter(text -> !text.isEmpty());
    }
}
