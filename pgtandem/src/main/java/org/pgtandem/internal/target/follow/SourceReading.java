package org.pgtandem.internal.target.follow;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.source.TableSizes;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;

/** The definitions of what has changed on the source, as one snapshot sees them. Immutable once it is constructed. */
public final class SourceReading {
    /** The token of a definition that came from pg_dump. */
    static final String DUMPED = "dumped";

    final SourceChanges changes;
    final Snapshot snapshot;
    final int sourceMajor;

    /** The stored model of the written and the dropped roots. */
    final SchemaModel base;

    /** The written roots. */
    final SchemaModel model;

    /** The written roots that are tables, by OID. */
    final Map<Long, Table> tables;

    final Map<Long, TableSizes.Size> sizes;

    /**
     * The tables that use a type whose values now have another text, because a label was renamed or an attribute added or
     * dropped. The stream does not show from which row on.
     */
    final Set<Long> withOtherValueText;

    private final Set<Long> withWrittenType;

    /**
     * Reads the definitions. Call this in the transaction in which the changes were found.
     *
     * @param dumped returns pg_dump's definitions of the objects for which the model has none
     */
    SourceReading(
            BothSides<PgConnection> sides,
            StoredSubscription subscription,
            SourceChanges changes,
            Supplier<Map<ObjectAddress, String>> dumped) {
        PgConnection source = sides.source();
        this.changes = changes;
        this.snapshot = Snapshot.current(source);
        this.sourceMajor = source.major();
        this.base = changes.stored.isEmpty()
                ? SchemaModel.EMPTY
                : subscription
                        .state(sides.target())
                        .model()
                        .read(Stream.concat(changes.written.keySet().stream(), changes.dropped.stream())
                                .toList());
        this.model = new ReplicatedModel(sides, subscription.settings(), changes.expected())
                .read(changes.written.values())
                .map(object -> lacksDefinition(object) ? withDefinition(object, dumped.get()) : object);
        this.tables = Tables.read(
                source,
                model.roots().stream()
                        .filter(root -> root.kind() == Kind.TABLE)
                        .map(root -> root.id().oid())
                        .toList());
        this.sizes = TableSizes.read(
                source, changes.newTables.stream().map(Relation::oid).toList());
        this.withOtherValueText = tablesUsing(source, this::changesValueText);
        this.withWrittenType = tablesUsing(source, root -> root.kind().isType() && base.contains(root.id()));
    }

    /** Returns the tables that are written or dropped, or whose values have another text. */
    List<Long> concernedTables() {
        return Stream.of(
                        tables.keySet().stream(),
                        withOtherValueText.stream(),
                        ObjectId.relationOids(changes.dropped).stream())
                .flatMap(each -> each)
                .toList();
    }

    /** Whether the source may have taken values in a table, since its last reading, that the target does not take. */
    boolean concernsValuesOf(StoredTable table) {
        ObjectId id = ObjectId.ofRelation(table.oid());
        return changes.dropped.contains(id)
                || withWrittenType.contains(table.oid())
                || Optional.ofNullable(tables.get(table.oid()))
                        .filter(now -> !now.storage()
                                .columnVersions()
                                .equals(table.storage().columnVersions()))
                        .isPresent();
    }

    /**
     * Whether nothing that the reading has or names was changed while it was made. The server prints names and definitions
     * from its newest catalog, whatever the snapshot, so such a reading mixes two moments. Call this after its transaction.
     */
    boolean isOfOneMoment(PgConnection source) {
        Set<ObjectId> named = new HashSet<>(changes.written.keySet());
        model.all().forEach(object -> object.dependencies().forEach(id -> named.add(id.withoutNumber())));
        return changes.stillHold(source, named);
    }

    /** Whether a root differs from its stored model in a name, a part, or a property that passes the test. */
    boolean differs(ObjectId root, Predicate<String> key) {
        return base.withParts(root).count() != model.withParts(root).count()
                || model.withParts(root)
                        .anyMatch(now -> base.find(now.id())
                                .filter(old -> old.sqlName().equals(now.sqlName())
                                        && old.changedKeys(now).stream().noneMatch(key))
                                .isEmpty());
    }

    private Set<Long> tablesUsing(PgConnection source, Predicate<SchemaObject> type) {
        return SourceChanges.tablesUsing(
                source,
                model.roots().stream().filter(type).map(SchemaObject::id).toList());
    }

    private boolean lacksDefinition(SchemaObject object) {
        return object.lacksDefinition()
                && !base.contains(object.id())
                // Without a stored model, nearly every such object is on the target already.
                && !(changes.stored.isEmpty()
                        && changes.written.size() == changes.expected().all().size());
    }

    /** The definition is used only to create the object. It is not stored, as the next reading will not have it. */
    private static SchemaObject withDefinition(SchemaObject object, Map<ObjectAddress, String> dumped) {
        String definition = dumped.get(ObjectAddress.of(object.id()));
        return definition == null ? object : object.with(Property.DEFINITION, new Property(definition, DUMPED));
    }

    private boolean changesValueText(SchemaObject type) {
        List<SchemaObject> earlier = base.partsOf(type.id());
        return base.contains(type.id())
                && switch (type.kind()) {
                    case ENUM ->
                        earlier.stream()
                                .anyMatch(label -> model.find(label.id())
                                        .filter(now -> !now.name().equals(label.name()))
                                        .isPresent());
                    case COMPOSITE ->
                        !earlier.stream()
                                .map(SchemaObject::id)
                                .toList()
                                .equals(model.partsOf(type.id()).stream()
                                        .map(SchemaObject::id)
                                        .toList());
                    default -> false;
                };
    }
}
