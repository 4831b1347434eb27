package org.pgtandem.cli.config;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.TableFilter;

/**
 * Reads the configuration file's {@code [filter."schema.table"]} sections. It refuses anything unexpected, because a
 * misread filter would replicate rows that the user meant to exclude.
 */
final class FilterSections {
    static final String KEY = "filter";

    private static final String FORM =
            "Write [filter.\"schema.table\"], and under it where = \"...\" or columns = [\"...\"]. Put all other keys before the first section.";

    private static final List<String> KEYS = List.of("where", "columns");

    private final ConfigText text;
    private final List<TableFilter> filters = new ArrayList<>();

    /**
     * The table whose section is being read. All sections have the same keys, so an error's line must be searched for
     * in this section.
     */
    private String currentTable = "";

    private FilterSections(ConfigText text) {
        this.text = text;
    }

    static List<TableFilter> read(ConfigText text, JsonNode sections) {
        FilterSections reader = new FilterSections(text);
        if (!sections.isObject()) {
            throw reader.invalid(KEY, "must be a section for each table");
        }
        sections.properties()
                .forEach(section -> reader.section(section.getKey(), section.getKey(), section.getValue()));
        return reader.filters;
    }

    private void section(String table, String key, JsonNode section) {
        if (!section.isObject()) {
            throw invalid(key, "is not inside a table's section");
        }
        // Without quotes, TOML reads schema.table as one section inside another.
        if (!section.isEmpty() && section.valueStream().allMatch(JsonNode::isObject)) {
            section.properties()
                    .forEach(inner -> section(table + "." + inner.getKey(), inner.getKey(), inner.getValue()));
            return;
        }
        currentTable = key;
        TableFilter filter = TableFilter.of(table);
        Set<String> seen = new HashSet<>();
        for (Map.Entry<String, JsonNode> entry : section.properties()) {
            if (!seen.add(entry.getKey().toLowerCase(Locale.ROOT))) {
                throw invalid(entry.getKey(), "is set twice");
            }
            filter = with(filter, entry.getKey(), entry.getValue());
        }
        filters.add(filter);
    }

    private TableFilter with(TableFilter filter, String key, JsonNode value) {
        if (key.equalsIgnoreCase("where") && value.isTextual()) {
            return filter.where(value.asText());
        }
        if (key.equalsIgnoreCase("columns")
                && value.isArray()
                && value.valueStream().allMatch(JsonNode::isTextual)) {
            return filter.only(value.valueStream().map(JsonNode::asText).toList());
        }
        if (KEYS.contains(Keys.normalize(key))) {
            throw invalid(key, "has the wrong kind of value");
        }
        throw invalid(
                key, "is not part of a filter", Setting.withKey(key).isPresent() ? FORM : Keys.suggest(key, KEYS));
    }

    private PgtandemException invalid(String key, String fault) {
        return invalid(key, fault, FORM);
    }

    private PgtandemException invalid(String key, String fault, String hint) {
        String shown = key.matches("[\\w -]+") ? "\"" + key + "\"" : "a key";
        return PgtandemException.refused(
                shown + " on " + text.locationInSection(key, currentTable) + " " + fault, null, hint);
    }
}
