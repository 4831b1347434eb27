package org.pgtandem.cli.monitor;

import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Protects a server on the loopback interface from DNS rebinding. A web site can point its own name at 127.0.0.1, and a
 * browser then lets it read the responses, but still sends the site's name in the Host header.
 *
 * @param given the host that the user gave to {@code --http}
 */
record HostCheck(boolean onLoopback, String given) {
    private static final Pattern LOOPBACK = Pattern.compile("(?i)localhost|127(\\.\\d{1,3}){3}|\\[::1]");

    /**
     * Returns whether a Host header is acceptable. Any port is allowed, because a tunnel may use a different one. A
     * request without the header is allowed, because it cannot come from a browser.
     */
    boolean allows(@Nullable String header) {
        if (!onLoopback || header == null) {
            return true;
        }
        String host = header.strip().replaceFirst(":\\d*$", "");
        return host.equalsIgnoreCase(given) || LOOPBACK.matcher(host).matches();
    }
}
