package org.pgtandem.cli.terminal;

import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.pgtandem.cli.json.JsonLine;
import org.slf4j.event.Level;

/**
 * Formats a log entry as one JSON object. A problem arrives as text, and its labelled lines, such as the hint, become
 * separate fields.
 */
final class JsonLog {
    private static final Pattern LABEL = Pattern.compile("\n {2}(detail|source row|target row|hint): ");
    private static final DateTimeFormatter TIME = DateTimeFormatter.ofPattern(
                    "uuuu-MM-dd'T'HH:mm:ss.SSS'Z'", Locale.ROOT)
            .withZone(ZoneOffset.UTC);

    private JsonLog() {}

    /** @param trace the stack trace, or empty for none */
    static String line(Level level, String text, String trace) {
        return JsonLine.of(json -> {
            json.writeStartObject();
            json.writeStringField("time", TIME.format(Instant.now()));
            json.writeStringField("level", level.toString());
            for (Map.Entry<String, String> field : fields(text).entrySet()) {
                json.writeStringField(field.getKey(), field.getValue());
            }
            if (!trace.isEmpty()) {
                json.writeStringField("stack_trace", trace.strip());
            }
            json.writeEndObject();
        });
    }

    private static Map<String, String> fields(String text) {
        String[] parts = LABEL.split(text, -1);
        Map<String, String> fields = new LinkedHashMap<>();
        fields.put("message", parts[0]);
        Matcher label = LABEL.matcher(text);
        for (int part = 1; label.find(); part++) {
            fields.merge(
                    label.group(1).replace(' ', '_'),
                    parts[part].replace("\n    ", "\n"),
                    (first, second) -> first + "\n" + second);
        }
        return fields;
    }
}
