package org.pgtandem.testing;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;

/** The servers that tests share. Each is started on first use, and removed when the JVM exits. */
public enum Servers {
    OLDEST_SOURCE("13"),
    NEWEST_SOURCE("18"),
    OLDEST_TARGET("13"),
    NEWEST_TARGET("18");

    private static final Map<Servers, Server> STARTED = new HashMap<>();

    private final String version;

    Servers(String version) {
        this.version = version;
    }

    public Server get() {
        return STARTED.computeIfAbsent(this, unused -> start(version, Map.of()));
    }

    /** A server of a test's own. Even small transactions are streamed while in progress. */
    public static Server start(String version, Map<String, String> settings) {
        Map<String, String> all = new HashMap<>(Map.of("logical_decoding_work_mem", "64kB"));
        all.putAll(settings);
        return Server.start(Postgres.closestTo(version), all);
    }

    public static Path programs() {
        return Postgres.closestTo("18").bin();
    }
}
