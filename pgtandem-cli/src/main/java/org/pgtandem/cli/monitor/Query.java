package org.pgtandem.cli.monitor;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.model.TableStatus;

/**
 * The values of the status page's controls, parsed from a query string.
 *
 * @param filter part of a table's name, in lower case
 * @param state the state of the tables to list, or empty for all
 * @param page the page of the table list, counted from 0
 */
record Query(History.Span span, String filter, String state, int page) {
    static Optional<Query> parse(@Nullable String raw) {
        try {
            Map<String, String> values = new HashMap<>();
            for (String pair : Objects.requireNonNullElse(raw, "").split("&", -1)) {
                String[] parts = pair.split("=", 2);
                values.put(parts[0], parts.length == 2 ? URLDecoder.decode(parts[1], UTF_8) : "");
            }
            return Optional.of(new Query(
                    History.Span.valueOf(values.getOrDefault("span", "minutes").toUpperCase(Locale.ROOT)),
                    values.getOrDefault("filter", "").toLowerCase(Locale.ROOT),
                    values.getOrDefault("state", ""),
                    Math.max(0, Integer.parseInt(values.getOrDefault("page", "0")))));
        } catch (IllegalArgumentException malformed) {
            return Optional.empty();
        }
    }

    boolean matches(TableStatus table) {
        return (state.isEmpty() || table.state().toString().equals(state))
                && table.name().toLowerCase(Locale.ROOT).contains(filter);
    }
}
