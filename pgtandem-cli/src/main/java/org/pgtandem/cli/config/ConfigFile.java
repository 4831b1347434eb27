package org.pgtandem.cli.config;

import com.fasterxml.jackson.core.JsonLocation;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.dataformat.toml.TomlMapper;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.TableFilter;

/** Reads the settings in a TOML file. Jackson is slow to load, so this class is used only if there is a file. */
final class ConfigFile {
    private final ConfigText text;
    private final Path folder;

    private ConfigFile(Path file) {
        text = ConfigText.read(file);
        folder = file.resolveSibling("");
    }

    record Contents(Map<Setting, Value> values, List<TableFilter> filters) {}

    static Contents read(Path file) {
        return new ConfigFile(file).contents();
    }

    private Contents contents() {
        List<TableFilter> filters = new ArrayList<>();
        Map<Setting, Value> values = new EnumMap<>(Setting.class);
        for (Map.Entry<String, JsonNode> entry : parse().properties()) {
            String key = entry.getKey();
            if (key.equalsIgnoreCase(FilterSections.KEY)) {
                filters.addAll(FilterSections.read(text, entry.getValue()));
                continue;
            }
            Setting setting = Setting.withKey(key).orElseThrow(() -> unknown(key, entry.getValue()));
            String origin = "\"" + key + "\" on " + text.locationOf(key);
            if (values.put(setting, new Value(texts(setting, entry.getValue(), origin), origin, folder)) != null) {
                throw PgtandemException.refused(origin + " is set twice", null, null);
            }
        }
        return new Contents(values, filters);
    }

    /**
     * Parses the file. The parser's exception is not kept as a cause, because it may quote a password from the file.
     */
    private JsonNode parse() {
        try {
            return new TomlMapper().readTree(text.toml());
        } catch (JsonProcessingException e) {
            JsonLocation location = e.getLocation();
            throw PgtandemException.refused(
                    (location == null ? text.name() : text.location(location.getLineNr())) + " is not valid TOML",
                    null,
                    "Write each key once, with text in quotes: name = \"shop\". Use single quotes around a backslash.");
        }
    }

    private static List<String> texts(Setting setting, JsonNode node, String origin) {
        Iterable<JsonNode> items = node.isArray() && setting.isRepeatable() ? node : List.of(node);
        List<String> texts = new ArrayList<>();
        for (JsonNode item : items) {
            if (!item.isValueNode()) {
                String expected = setting.isRepeatable() ? "a value or a list of values" : "a single value";
                throw PgtandemException.refused(origin + " must be " + expected, null, null);
            }
            texts.add(item.asText());
        }
        return texts;
    }

    private PgtandemException unknown(String key, JsonNode value) {
        String shown = key.matches("[\\w -]+") ? " \"" + key + "\"" : "";
        String hint = value.isObject()
                ? "The only sections are those of filters, as in [filter.\"schema.table\"]. Write every other key at the top level."
                : Keys.suggest(key, Setting.keys());
        return PgtandemException.refused("unknown key" + shown + " on " + text.locationOf(key), null, hint);
    }
}
