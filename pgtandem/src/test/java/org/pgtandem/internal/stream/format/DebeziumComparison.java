package org.pgtandem.internal.stream.format;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.UncheckedIOException;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Lists every difference between two runs' records, as {@code tables: path: Debezium's | ours}. One that repeats is listed
 * once. All is compared but what {@link #withoutClocks} names, and the first half of the first {@code source.sequence}.
 */
final class DebeziumComparison {
    static final ObjectMapper JSON = new ObjectMapper();

    private static final int LONGEST_SHOWN = 220;
    private static final JsonNode NOTHING_ADDED = parse("{\"before\":{},\"after\":{},\"unchanged\":[]}");

    private final Map<String, Set<String>> tablesByDifference = new LinkedHashMap<>();

    private DebeziumComparison() {}

    static List<String> differences(List<JsonNode> theirs, List<JsonNode> ours) {
        DebeziumComparison comparison = new DebeziumComparison();
        comparison.note("all", "order of changes", topicsOfChanges(theirs), topicsOfChanges(ours));
        Stream.concat(theirs.stream(), ours.stream())
                .map(DebeziumComparison::topic)
                .distinct()
                .sorted()
                .forEach(topic -> comparison.compareTopic(
                        topic.replace("shop.public.", ""),
                        where(theirs, DebeziumComparison::topic, topic),
                        where(ours, DebeziumComparison::topic, topic)));
        return comparison.tablesByDifference.entrySet().stream()
                .map(entry -> String.join(" ", entry.getValue()) + ": " + entry.getKey())
                .toList();
    }

    static JsonNode parse(String text) {
        try {
            return JSON.readTree(text == null ? "null" : text);
        } catch (JsonProcessingException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static JsonNode payload(JsonNode record) {
        JsonNode value = record.get("value");
        return value.has("schema") ? value.get("payload") : value;
    }

    private void compareTopic(String table, List<JsonNode> theirs, List<JsonNode> ours) {
        List<String> operations =
                theirs.stream().map(DebeziumComparison::operation).toList();
        note(
                table,
                "operations",
                operations,
                ours.stream().map(DebeziumComparison::operation).toList());
        for (String operation : new LinkedHashSet<>(operations)) {
            List<JsonNode> left = where(theirs, DebeziumComparison::operation, operation);
            List<JsonNode> right = where(ours, DebeziumComparison::operation, operation);
            for (int index = 0; index < Math.min(left.size(), right.size()); index++) {
                compare(table, "", withoutClocks(left.get(index)), withoutClocks(right.get(index)));
            }
        }
    }

    /** Blanks the digits that differ between any two runs: the run's id, the time of processing, and the snapshot's time. */
    private static JsonNode withoutClocks(JsonNode original) {
        JsonNode record = original.deepCopy();
        blank(payload(record), "ts_ms", "ts_us", "ts_ns");
        if (operation(record).equals("r")) {
            blank(payload(record).get("source"), "ts_ms", "ts_us", "ts_ns", "txId", "lsn", "sequence");
        }
        JsonNode headers = record.get("headers");
        JsonNode run = headers.path("__debezium.context.runId");
        if (run.isObject()) {
            blank(run, "payload");
        } else {
            blank(headers, "__debezium.context.runId");
        }
        return record;
    }

    private static void blank(JsonNode parent, String... fields) {
        for (String field : fields) {
            if (parent.has(field)) {
                ((ObjectNode) parent).put(field, parent.get(field).toString().replaceAll("[0-9a-f]+", "#"));
            }
        }
    }

    private void compare(String table, String path, JsonNode theirs, JsonNode ours) {
        if (path.endsWith(".pgtandem") && theirs.isMissingNode() && !ours.equals(NOTHING_ADDED)) {
            // So that each added value is a difference of its own.
            compare(table, path, NOTHING_ADDED, ours);
            return;
        }
        if (path.endsWith(".source.sequence") && theirs.asText().startsWith("[null,")) {
            // Debezium's first transaction has no previous commit. DebeziumTest has a test of what we put there.
            note(
                    table,
                    path,
                    parse(theirs.asText()).get(1),
                    parse(ours.asText()).get(1));
            return;
        }
        if (!theirs.isObject() || !ours.isObject()) {
            note(table, path, theirs.isMissingNode() ? "absent" : theirs, ours.isMissingNode() ? "absent" : ours);
            return;
        }
        Map<String, JsonNode> left = members(theirs);
        Map<String, JsonNode> right = members(ours);
        note(
                table,
                path + " (order)",
                left.keySet().stream().filter(right::containsKey).toList(),
                right.keySet().stream().filter(left::containsKey).toList());
        Stream.concat(left.keySet().stream(), right.keySet().stream())
                .distinct()
                .forEach(name -> compare(
                        table,
                        path + name,
                        left.getOrDefault(name, JSON.missingNode()),
                        right.getOrDefault(name, JSON.missingNode())));
    }

    /** An object's members, and among them a schema's fields by name. */
    private static Map<String, JsonNode> members(JsonNode object) {
        Map<String, JsonNode> members = new LinkedHashMap<>();
        for (Map.Entry<String, JsonNode> member : object.properties()) {
            if (member.getKey().equals("fields")) {
                member.getValue()
                        .forEach(field -> members.put("/" + field.get("field").asText(), field));
            } else {
                members.put("." + member.getKey(), member.getValue());
            }
        }
        return members;
    }

    private void note(String table, String path, Object theirs, Object ours) {
        if (!theirs.equals(ours)) {
            String shortPath = path.replaceFirst("^\\.(value\\.)?(payload\\.)?", "")
                    .replaceFirst("^schema/(before|after)", "schema");
            tablesByDifference
                    .computeIfAbsent(
                            shortPath + ": " + shown(theirs) + " | " + shown(ours), unused -> new LinkedHashSet<>())
                    .add(table);
        }
    }

    private static String shown(Object value) {
        String text = value.toString();
        return text.length() <= LONGEST_SHOWN ? text : "%.60s... (hash %08x)".formatted(text, text.hashCode());
    }

    private static List<String> topicsOfChanges(List<JsonNode> records) {
        return records.stream()
                .filter(record -> !operation(record).equals("r"))
                .map(DebeziumComparison::topic)
                .toList();
    }

    private static List<JsonNode> where(List<JsonNode> records, Function<JsonNode, String> property, String value) {
        return records.stream()
                .filter(record -> property.apply(record).equals(value))
                .toList();
    }

    private static String topic(JsonNode record) {
        return record.get("topic").asText();
    }

    private static String operation(JsonNode record) {
        return payload(record).path("op").asText("tombstone");
    }
}
