package org.pgtandem.internal.schema;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Tells whether a table can stay attached to its parent throughout a change. */
final class Links {
    private Links() {}

    /**
     * Whether the table has changed in a way that the server allows only while it is not attached. So it was detached
     * and attached again, and the link merely looks the same in both models.
     */
    static boolean wasBroken(SchemaObject link, SchemaModel before, SchemaModel after) {
        boolean isPartition = link.has(Property.DEFINITION);
        return before.partsOf(before.parentOf(link).id()).stream()
                .anyMatch(heir -> originThrough(link, heir, before)
                        .filter(origin -> !stayTogether(origin, heir, isPartition, after))
                        .isPresent());
    }

    /** Whether the server removes such a part from a partition that it detaches. */
    static boolean endsWithDetaching(SchemaObject part) {
        return part.kind() == Kind.INDEX_ATTACHMENT || (part.kind() == Kind.TRIGGER && part.has(Property.INHERITED));
    }

    /** Returns the column or CHECK constraint from which a part is inherited through a link. */
    static Optional<SchemaObject> originThrough(SchemaObject link, SchemaObject part, SchemaModel model) {
        return model.originsOf(part).stream()
                .filter(origin -> link.dependencies().contains(origin.parent()))
                .findFirst();
    }

    private static boolean stayTogether(
            SchemaObject origin, SchemaObject heir, boolean isPartition, SchemaModel after) {
        List<String> names = Stream.of(origin, heir)
                .flatMap(part -> after.find(part.id()).stream())
                .map(SchemaObject::name)
                .toList();
        if (names.size() == 1) {
            // A child table, unlike a partition, may keep what its parent drops.
            return !isPartition && after.contains(heir.id());
        }
        return names.stream().distinct().count() <= 1;
    }
}
