package org.pgtandem.kafka;

import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.output.TableDefinition;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Derives topic names from a template, which may contain the placeholders {@code {schema}} and {@code {table}}.
 *
 * <p>Kafka rejects a topic whose name differs from another's only in dots and underscores, as happens with the tables
 * a.b_c and a_b.c. The first such topic keeps its name, and later ones get a suffix.
 */
final class TopicNames {
    private static final Logger LOG = LoggerFactory.getLogger(TopicNames.class);

    /** Kafka's limit on a topic name's length, minus the prefix that the position topic adds. */
    private static final int MAX_LENGTH = 249 - PositionTopic.PREFIX.length();

    private final String template;
    private final String defaultTopic;

    /** The topics that are known to exist, indexed by their names with each dot replaced by an underscore. */
    private final Map<String, String> byCollisionKey = new HashMap<>();

    private Set<String> suffixed = Set.of();
    private @Nullable TableDefinition lastTable;
    private String lastName;

    TopicNames(String template) {
        this.template = template;
        // The schema pgtandem is never streamed, so no table's topic can have this name.
        this.defaultTopic = fill("pgtandem", template.contains("{schema}") ? "events" : "pgtandem_events");
        this.lastName = defaultTopic;
        if (!defaultTopic.matches("(?!\\.{1,2}$)[A-Za-z0-9._-]{1," + MAX_LENGTH + "}")) {
            throw PgtandemException.refused(
                    "invalid name for a Kafka topic",
                    null,
                    "Use up to " + MAX_LENGTH + " ASCII letters, digits, dots, hyphens and underscores, and perhaps"
                            + " {schema} and {table}.");
        }
    }

    /**
     * Returns the topic for events that belong to no table. If the template has no placeholders, it is the only topic.
     */
    String defaultTopic() {
        return defaultTopic;
    }

    boolean isSingle() {
        return template.equals(defaultTopic);
    }

    /**
     * Restores the state after a start.
     *
     * @param existing the cluster's topics, as far as they are known
     * @param earlier the value of {@link #suffixed} at the last commit
     */
    void restore(Set<String> existing, Set<String> earlier) {
        existing.forEach(name -> byCollisionKey.put(collisionKey(name), name));
        byCollisionKey.putIfAbsent(collisionKey(defaultTopic), defaultTopic);
        suffixed = earlier;
    }

    /**
     * Returns the names that were given a suffix. They are stored, so that they keep the suffix whichever table comes
     * first after a restart.
     */
    Set<String> suffixed() {
        return suffixed;
    }

    @SuppressWarnings("ReferenceEquality") // Changes share a definition until it changes.
    String of(@Nullable TableDefinition table) {
        if (table == null || isSingle()) {
            return defaultTopic;
        }
        if (table != lastTable) {
            lastTable = table;
            lastName = withoutCollision(fill(sanitize(table.schema()), sanitize(table.name())));
        }
        return lastName;
    }

    private String withoutCollision(String name) {
        if (!suffixed.contains(name)) {
            String holder = byCollisionKey.computeIfAbsent(collisionKey(name), unused -> name);
            if (holder.equals(name)) {
                return name;
            }
            suffixed = Stream.concat(suffixed.stream(), Stream.of(name)).collect(Collectors.toUnmodifiableSet());
            LOG.warn(
                    "topic name {} collides with {} in Kafka, so its records go to {}", name, holder, withSuffix(name));
        }
        return withSuffix(name);
    }

    /** Appends the name's hash. Java specifies {@link String#hashCode}, so the suffix is the same in every process. */
    private static String withSuffix(String name) {
        return name + "-" + HexFormat.of().toHexDigits(name.hashCode());
    }

    private static String collisionKey(String name) {
        return name.replace('.', '_');
    }

    private String fill(String schema, String table) {
        return template.replace("{schema}", schema).replace("{table}", table);
    }

    private static String sanitize(String name) {
        return name.replaceAll("[^A-Za-z0-9._-]", "_");
    }
}
