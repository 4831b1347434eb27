package org.pgtandem.cli.config;

import java.net.InetSocketAddress;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Parses {@code PORT} or {@code HOST:PORT}. Without a host, the address is 127.0.0.1. */
final class ListenAddress {
    private static final Pattern FORM = Pattern.compile("(?:([\\w.-]+|\\[[\\da-f:.]+]):)?(\\d{1,5})");
    private static final int LAST_PORT = 65_535;

    private ListenAddress() {}

    /** Returns the unresolved address, or empty if the text is not valid. */
    static Optional<InetSocketAddress> parse(String text) {
        Matcher parts = FORM.matcher(text);
        if (!parts.matches() || Integer.parseInt(parts.group(2)) > LAST_PORT) {
            return Optional.empty();
        }
        return Optional.of(InetSocketAddress.createUnresolved(
                Objects.requireNonNullElse(parts.group(1), "127.0.0.1"), Integer.parseInt(parts.group(2))));
    }
}
