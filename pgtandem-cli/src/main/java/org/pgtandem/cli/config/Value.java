package org.pgtandem.cli.config;

import java.net.InetSocketAddress;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.RunOptions.Keyless;

/**
 * A setting's value as the user wrote it.
 *
 * @param texts exactly one text, unless the setting is repeatable
 * @param origin where the value was written, for error messages
 * @param base the folder against which a relative path is resolved
 */
record Value(List<String> texts, String origin, Path base) {
    static Value of(List<String> texts, String origin) {
        return new Value(texts, origin, Path.of(""));
    }

    String text() {
        return texts.get(0);
    }

    Value with(Value more) {
        return new Value(
                Stream.concat(texts.stream(), more.texts.stream()).toList(),
                origin + ", or " + more.origin + ",",
                base);
    }

    Path asPath() {
        return asPaths().get(0);
    }

    List<Path> asPaths() {
        try {
            return texts.stream().map(this::resolve).toList();
        } catch (InvalidPathException e) {
            throw invalid("a path");
        }
    }

    /**
     * Resolves a path, and expands a leading tilde. The shell does not do that in a configuration file or after
     * {@code --to=}.
     */
    private Path resolve(String path) {
        return (path + "/").startsWith("~/")
                ? Path.of(System.getProperty("user.home"), path.substring(1))
                : base.resolve(path);
    }

    int asInteger() {
        try {
            return Integer.parseInt(normalized());
        } catch (NumberFormatException e) {
            throw invalid("a whole number");
        }
    }

    boolean asBoolean() {
        return switch (normalized()) {
            case "true" -> true;
            case "false" -> false;
            default -> throw invalid("true or false");
        };
    }

    Keyless asKeyless() {
        return switch (normalized()) {
            case "full" -> Keyless.FULL;
            case "refuse" -> Keyless.REFUSE;
            default -> throw invalid("\"full\" or \"refuse\"");
        };
    }

    RunOptions.OnConflict asOnConflict() {
        return switch (normalized()) {
            case "stop" -> RunOptions.OnConflict.STOP;
            case "source-wins" -> RunOptions.OnConflict.SOURCE_WINS;
            default -> throw invalid("\"stop\" or \"source-wins\"");
        };
    }

    /** Parses "on" or "off". A configuration file may also use a boolean. */
    RunOptions.Ddl asDdl() {
        return switch (normalized()) {
            case "on", "true" -> RunOptions.Ddl.ON;
            case "off", "false" -> RunOptions.Ddl.OFF;
            default -> throw invalid("\"on\" or \"off\"");
        };
    }

    boolean isJsonFormat() {
        return switch (normalized()) {
            case "json" -> true;
            case "text" -> false;
            default -> throw invalid("\"text\" or \"json\"");
        };
    }

    /** Parses a listen address, and returns empty for "off". */
    Optional<InetSocketAddress> asListenAddress() {
        return normalized().equals("off")
                ? Optional.empty()
                : Optional.of(ListenAddress.parse(normalized())
                        .orElseThrow(() -> invalid("PORT or HOST:PORT, such as 8432 or 0.0.0.0:8432, or \"off\"")));
    }

    long asSize() {
        return Sizes.parse(text()).orElseThrow(() -> invalid("a size with a unit, such as 500MB or 10GB, or \"off\""));
    }

    /** Parses a rate, which is a size with an optional {@code /s}. */
    long asRate() {
        return Sizes.parse(normalized().replaceFirst(" */ *s$", ""))
                .orElseThrow(() -> invalid("a size for each second, with a unit, such as 50MB, or \"off\""));
    }

    private String normalized() {
        return text().strip().toLowerCase(Locale.ROOT);
    }

    private PgtandemException invalid(String expected) {
        return PgtandemException.refused(origin + " must be " + expected, null, null);
    }
}
