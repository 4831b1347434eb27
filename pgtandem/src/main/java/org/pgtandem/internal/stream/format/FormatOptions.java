package org.pgtandem.internal.stream.format;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.output.PluginContext;

/** Reads a format's options. A bad value is refused. */
final class FormatOptions {
    private final Map<String, String> given;

    FormatOptions(PluginContext context) {
        this.given = context.options();
    }

    Optional<String> text(String name) {
        return Optional.ofNullable(given.get(name));
    }

    /** Returns a boolean option. An option that is given without a value is on. */
    boolean flag(String name, boolean defaultValue) {
        return switch (text(name).map(FormatOptions::normalize).orElse(String.valueOf(defaultValue))) {
            case "", "true", "t", "on", "yes", "y", "1" -> true;
            case "false", "f", "off", "no", "n", "0" -> false;
            default -> throw invalid(name, "on or off");
        };
    }

    /** Returns an option that must be one of the choices. The first choice is the default. */
    String choice(String name, String... choices) {
        return requireAmong(name, text(name).map(FormatOptions::normalize).orElse(choices[0]), List.of(choices));
    }

    /** Returns an option that is a comma-separated list of the choices. */
    Set<String> choices(String name, String defaultValue, String... choices) {
        return Stream.of(text(name).orElse(defaultValue).split(",", -1))
                .map(each -> requireAmong(name, normalize(each), List.of(choices)))
                .collect(Collectors.toSet());
    }

    static PgtandemException invalid(String name, String expected) {
        return PgtandemException.refused("option " + name + " must be " + expected, null, null);
    }

    private static String requireAmong(String name, String word, List<String> choices) {
        if (!choices.contains(word)) {
            throw invalid(name, "one of " + String.join(", ", choices));
        }
        return word;
    }

    private static String normalize(String text) {
        return text.strip().toLowerCase(Locale.ROOT);
    }
}
