package org.pgtandem.internal.stream.format;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.regex.Pattern;
import org.pgtandem.testing.Db;

/** Tables rebuilt from jsonl or csv by the rules in docs/reference/formats.md, with none of the code under test. */
final class RebuiltTables {
    private static final ObjectMapper JSON = new ObjectMapper().enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);
    private static final String FIELD = "(?:\"(?:[^\"]++|\"\")*+\"|[^\",\r\n]*+)";
    private static final Pattern RFC_4180 = Pattern.compile("(?:" + FIELD + "(?:," + FIELD + "){11}\r\n)++");
    private static final String SOURCE_ROWS = """
            SET timezone = 'UTC'; SET datestyle = iso; SET intervalstyle = postgres; SET extra_float_digits = 3;
            SET search_path = pg_catalog; SET standard_conforming_strings = on;
            SELECT format('SELECT json_build_array(%L::text, %L::text, json_build_object(%s)) FROM ONLY %s', nspname, relname, (
                SELECT string_agg(format('%L, CASE num_nulls(%1$I) WHEN 0 THEN format(''%%s'', %1$I) END', attname), ',')
                FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
                    AND (attgenerated = '' OR current_setting('server_version_num')::int >= 180000)), c.oid::regclass)
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE relkind = 'r' AND nspname !~ '^(pg_|information_schema$|pgtandem$)' \\gexec
            """;

    /** A row change or a truncation. A column that is not known is in neither map. */
    record Event(String position, String op, List<String> table, Map<String, String> after, Map<String, String> key) {}

    private RebuiltTables() {}

    static List<Event> fromJsonLines(String text) throws IOException {
        Map<List<String>, JsonNode> identities = new HashMap<>();
        List<Event> events = new ArrayList<>();
        for (String line : text.lines().toList()) {
            JsonNode event = JSON.readTree(line);
            String op = event.get("op").asText();
            if (op.equals("definition")) {
                identities.put(tableOf(event), event.get("identity"));
            } else if (event.has("table")) {
                Map<String, String> after = textsOf(line, "new");
                Map<String, String> key = textsOf(line, "old");
                if (op.equals("update") && event.get("old").isNull()) {
                    identities.get(tableOf(event)).forEach(name -> key.put(name.asText(), after.get(name.asText())));
                }
                events.add(new Event(positionOf(event), op, tableOf(event), after, key));
            }
        }
        return events;
    }

    static List<Event> fromCsv(Db reader, List<String> files) throws IOException {
        List<Event> events = new ArrayList<>();
        for (JsonNode record : loadWithCopy(reader, files)) {
            String op = record.get("op").asText();
            if (!op.matches("snapshot|insert|update|delete|truncate")) {
                continue;
            }
            if (events.isEmpty() || !events.get(events.size() - 1).position().equals(positionOf(record))) {
                events.add(new Event(positionOf(record), op, tableOf(record), new HashMap<>(), new HashMap<>()));
            }
            Event event = events.get(events.size() - 1);
            String column = record.get("column").textValue();
            String missing = record.get("missing").asText();
            if (column != null && !missing.matches("new|both")) {
                event.after().put(column, record.get("new").textValue());
            }
            if (column != null && !missing.matches("old|both")) {
                event.key().put(column, record.get("old").textValue());
            }
        }
        return events;
    }

    static JsonNode loadWithCopy(Db reader, List<String> files) throws IOException {
        StringBuilder script = new StringBuilder("""
                CREATE TEMP TABLE changes (lsn pg_lsn, index bigint, xid bigint, time timestamptz, op text, schema text,
                    "table" text, "column" text, type text, new text, old text, missing text, line serial);
                """);
        for (String file : files) {
            assertThat(RFC_4180.matcher(file).matches())
                    .as("RFC 4180, with 12 fields a record")
                    .isTrue();
            Path path = reader.server().writeFile(UUID.randomUUID() + ".csv", file);
            script.append(
                            "COPY changes (lsn, index, xid, time, op, schema, \"table\", \"column\", type, new, old, missing) FROM '")
                    .append(path)
                    .append("' (FORMAT csv, HEADER, ENCODING 'UTF8');\n");
        }
        return JSON.readTree(reader.sql(script + "SELECT json_agg(changes ORDER BY line) FROM changes"));
    }

    /** How many times each table has each row. */
    static Map<List<Object>, Long> rowsAfter(List<Event> events) {
        Map<List<String>, List<Map<String, String>>> tables = new HashMap<>();
        events.forEach(event -> apply(event, tables.computeIfAbsent(event.table(), unused -> new ArrayList<>())));
        Map<List<Object>, Long> counts = new HashMap<>();
        tables.forEach((table, rows) -> rows.forEach(row -> counts.merge(List.of(table, row), 1L, Long::sum)));
        return counts;
    }

    static Map<List<Object>, Long> rowsOf(Db source) throws IOException {
        Map<List<Object>, Long> counts = new HashMap<>();
        for (String line : source.sql(SOURCE_ROWS).lines().toList()) {
            JsonNode row = JSON.readTree(line);
            List<String> table = List.of(row.get(0).asText(), row.get(1).asText());
            counts.merge(List.of(table, JSON.convertValue(row.get(2), Map.class)), 1L, Long::sum);
        }
        return counts;
    }

    private static void apply(Event event, List<Map<String, String>> rows) {
        switch (event.op()) {
            case "truncate" -> rows.clear();
            case "snapshot", "insert" -> rows.add(new HashMap<>(event.after()));
            default -> {
                Map<String, String> row = rows.stream()
                        .filter(each -> each.entrySet().containsAll(event.key().entrySet()))
                        .findFirst()
                        .orElseThrow(() -> new AssertionError("no row for " + event));
                row.putAll(event.after());
                if (event.op().equals("delete")) {
                    rows.remove(row);
                }
            }
        }
    }

    /** Read from the tokens, since a tree would change a number's digits. */
    private static Map<String, String> textsOf(String line, String field) throws IOException {
        Map<String, String> texts = new HashMap<>();
        try (JsonParser parser = JSON.createParser(line)) {
            for (JsonToken token = parser.nextToken(); token != null; token = parser.nextToken()) {
                if (token.isScalarValue()
                        && field.equals(parser.getParsingContext().getParent().getCurrentName())) {
                    String text = token.isBoolean() ? parser.getText().substring(0, 1) : parser.getText();
                    texts.put(parser.currentName(), token == JsonToken.VALUE_NULL ? null : text);
                }
            }
        }
        return texts;
    }

    private static List<String> tableOf(JsonNode event) {
        return List.of(event.get("schema").asText(), event.get("table").asText());
    }

    private static String positionOf(JsonNode event) {
        return event.get("lsn").asText() + " " + event.get("xid") + " " + event.get("index");
    }
}
