package org.pgtandem.testing;

import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;
import org.pgtandem.sandbox.ServerModule;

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

    /** The shared servers that are running. */
    static Collection<Server> started() {
        return STARTED.values();
    }

    /** A server of a test's own. Even small transactions are streamed while in progress. */
    public static Server start(String version, Map<String, String> settings) {
        return start(Postgres.closestTo(version), settings);
    }

    /**
     * A server of a test's own that has PostGIS, pg_partman, pg_cron and pg_repack, whose program is in the server's
     * {@code bin}. pg_cron also needs {@code shared_preload_libraries} and {@code cron.database_name} in the settings.
     */
    public static Server startWithExtensions(Map<String, String> settings) {
        return start(
                Postgres.with(
                        ServerModule.POSTGIS, ServerModule.PG_PARTMAN, ServerModule.PG_CRON, ServerModule.PG_REPACK),
                settings);
    }

    public static Server start(Postgres postgres, Map<String, String> settings) {
        Map<String, String> all = new HashMap<>(Map.of("logical_decoding_work_mem", "64kB"));
        all.putAll(settings);
        return Server.start(postgres, all);
    }

    public static Path programs() {
        return Postgres.closestTo("18").bin();
    }
}
