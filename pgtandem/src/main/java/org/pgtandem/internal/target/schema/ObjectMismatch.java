package org.pgtandem.internal.target.schema;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.model.Difference;

/**
 * An object, or a part of an object, that one side lacks or that differs between the sides.
 *
 * @param object the identity of the whole object
 * @param properties the names of the properties that differ; empty unless both sides have the object
 */
public record ObjectMismatch(
        String object,
        @Nullable ObjectDefinition onSource,
        @Nullable ObjectDefinition onTarget,
        List<String> properties) {
    public String identity() {
        return definition().identity();
    }

    public Difference difference() {
        Difference.Kind kind = onTarget == null
                ? Difference.Kind.MISSING
                : onSource == null ? Difference.Kind.EXTRA : Difference.Kind.CHANGED;
        return new Difference(
                kind, identity(), properties.stream().map(this::describe).collect(joining(", ")));
    }

    /**
     * Returns this mismatch as a difference to store. The entry has a hash of both sides' values, so the user's
     * acceptance of it lasts only until either side changes.
     */
    public DifferenceStore.Entry entry() {
        String description = onTarget == null
                ? "only on the source"
                : onSource == null ? "only on the target" : difference().detail();
        String values = description
                + properties.stream()
                        .map(name -> value(onSource, name) + value(onTarget, name))
                        .toList();
        return new DifferenceStore.Entry(
                DifferenceStore.Kind.DEFINITION,
                identity(),
                description,
                "Make the target's schema match the source's.",
                UUID.nameUUIDFromBytes(values.getBytes(UTF_8)).toString());
    }

    ObjectDefinition definition() {
        return onSource != null ? onSource : requireNonNull(onTarget);
    }

    private String describe(String property) {
        String sourceValue = value(onSource, property);
        String targetValue = value(onTarget, property);
        return sourceValue.startsWith("#") || targetValue.startsWith("#")
                ? "another " + property
                : property + " (source: " + sourceValue + "; target: " + targetValue + ")";
    }

    private static String value(@Nullable ObjectDefinition definition, String property) {
        return definition == null ? "none" : definition.properties().getOrDefault(property, "none");
    }
}
