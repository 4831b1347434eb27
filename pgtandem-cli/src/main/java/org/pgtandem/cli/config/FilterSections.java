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

/** Reads the file's {@code [filter."schema.table"]} sections. A filter that was misread would let rows through. */
final class FilterSections {
    static final String KEY = "filter";

    private static final String FORM =
            "Write [filter.\"schema.table\"], and under it where = \"...\" or columns = [\"...\"]. Put all other keys before the first section.";

    private final ConfigText text;
    private final List<TableFilter> filters = new ArrayList<>();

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
            throw invalid(key, "is under no table");
        }
        // Without quotes, TOML reads schema.table as one section inside another.
        if (!section.isEmpty() && section.valueStream().allMatch(JsonNode::isObject)) {
            section.properties()
                    .forEach(inner -> section(table + "." + inner.getKey(), inner.getKey(), inner.getValue()));
            return;
        }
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
        throw invalid(key, "is not part of a filter, or has the wrong kind of value");
    }

    private PgtandemException invalid(String key, String fault) {
        return PgtandemException.refused(
                (key.matches("[\\w -]+") ? "\"" + key + "\"" : "a key") + " on " + text.placeOf(key) + " " + fault,
                null,
                FORM);
    }
}
