package org.pgtandem.internal.stream;

import static java.util.stream.Collectors.toMap;

import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.pgtandem.internal.mapping.ModelRedaction;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.EffectiveSettings;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ModelEntries;
import org.pgtandem.internal.schema.ModelReader;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.RootListing;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.source.ExcludedObjects;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Lists;

/** Describes what a new stream carries, as of its slot's snapshot. Only one batch of roots is in memory at a time. */
final class SchemaDescriber {
    /** An event trigger would fire on the sink's own DDL, and the others can hold passwords. */
    private static final Set<String> NEVER_DESCRIBED =
            Set.of("event trigger", "foreign table", "server", "foreign-data wrapper");

    private static final String POPULATED = "SELECT oid FROM pg_class WHERE relkind = 'm' AND relispopulated";

    private final PgConnection reader;
    private final Selection selection;
    private final boolean keepsLiterals;
    private final Supplier<Map<ObjectAddress, String>> dumped;

    /**
     * @param reader a connection that has imported the snapshot
     * @param dumped returns pg_dump's definitions under that snapshot, which only rare kinds of object need
     */
    SchemaDescriber(
            PgConnection reader,
            Selection selection,
            boolean keepsLiterals,
            Supplier<Map<ObjectAddress, String>> dumped) {
        this.reader = reader;
        this.selection = selection;
        this.keepsLiterals = keepsLiterals;
        this.dumped = new Lazy<>(dumped);
    }

    /** Returns the entries with which a description begins. */
    static List<String> notes(PgConnection source) {
        return List.of(
                ModelEntries.note(
                        ModelEntries.SETTINGS, CachedSettings.withoutCustomSettings(EffectiveSettings.read(source))),
                ModelEntries.note(ModelEntries.SOURCE, Map.of("version", String.valueOf(source.major()))));
    }

    /**
     * Passes on the entries of the objects. Returns why they must not be used, if there is a reason.
     *
     * @param source a connection that sees the newest catalog
     */
    Optional<String> describe(PgConnection source, Consumer<List<String>> output) {
        List<RootListing.Entry> roots;
        try {
            roots = describeRoots(output);
        } catch (DatabaseException failure) {
            if (Thread.currentThread().isInterrupted()) {
                throw failure;
            }
            return Optional.of(keepsLiterals ? failure.explanation() : "the cause is not shown, because of the masks");
        }
        // The server prints definitions from its newest catalog, whatever the snapshot.
        Set<RootListing.Entry> now = new HashSet<>(RootListing.read(source));
        return roots.stream()
                .filter(entry -> !now.contains(entry))
                .findFirst()
                .map(entry -> entry.root().type() + " " + entry.name() + " was changed meanwhile");
    }

    private List<RootListing.Entry> describeRoots(Consumer<List<String>> output) {
        reader.execute("SET LOCAL lock_timeout = '100ms'");
        ExcludedObjects excluded = ExcludedObjects.of(reader, chosen());
        Set<Long> populated = Set.copyOf(reader.queryLongs(POPULATED));
        List<RootListing.Entry> roots = RootListing.read(reader).stream()
                .filter(entry -> !NEVER_DESCRIBED.contains(entry.root().type())
                        && !excluded.objects()
                                .contains(ObjectAddress.of(entry.root().id())))
                .sorted(Comparator.comparing(entry -> entry.root().id()))
                .toList();
        for (List<RootListing.Entry> batch : Lists.split(roots, ModelReader.BATCH_SIZE)) {
            SchemaModel model = ModelReader.read(
                    reader, batch.stream().map(RootListing.Entry::root).toList());
            output.accept(ModelEntries.of(
                    model.without(object -> ExcludedObjects.isLeftOut(object, excluded.objects()::contains))
                            .map(object -> prepare(object, populated))));
        }
        return roots;
    }

    private Selection.Chosen chosen() {
        Relations relations = new Relations(reader);
        Selection.Chosen chosen = selection.apply(relations);
        return new Selection.Chosen(
                relations,
                chosen.tables(),
                chosen.emptyParents(),
                Stream.concat(
                                chosen.leftOut().stream(),
                                relations.all().stream().filter(each -> each.kind() == 'f'))
                        .toList());
    }

    private SchemaObject prepare(SchemaObject read, Set<Long> populated) {
        // A missing value is what rows have in a column, which may be masked.
        SchemaObject object = read.without(Property.MISSING_VALUE::equals);
        if (object.lacksDefinition()) {
            String definition = dumped.get().get(ObjectAddress.of(object.id()));
            object = object.with(Property.DEFINITION, definition == null ? null : Property.of(definition));
        }
        if (object.kind() == Kind.MATERIALIZED_VIEW
                && populated.contains(object.id().oid())) {
            object = object.with(ModelEntries.POPULATED, Property.of(""));
        }
        return withoutTokens(
                keepsLiterals ? object : ModelRedaction.withoutLiterals(object.without(Property.COMMENT::equals)));
    }

    /** What is only created needs no tokens, which are hashes of its literals. */
    private static SchemaObject withoutTokens(SchemaObject object) {
        return new SchemaObject(
                object.id(),
                object.parent(),
                object.kind(),
                object.schema(),
                object.name(),
                object.properties().keySet().stream().collect(toMap(key -> key, key -> Property.of(object.text(key)))),
                object.dependencies());
    }
}
