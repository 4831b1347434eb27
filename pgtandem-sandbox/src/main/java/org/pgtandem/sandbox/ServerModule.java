package org.pgtandem.sandbox;

import java.util.List;

/** An extension or an output plugin that Debian builds for its own server. */
public enum ServerModule {
    WAL2JSON("wal2json", "wal2json"),
    POSTGIS("postgis-3", "postgis-3", "postgis-3-scripts"),
    PG_PARTMAN("pg_partman_bgw", "partman"),
    PG_CRON("pg_cron", "cron"),
    PG_REPACK("pg_repack", "repack");

    private final String library;

    @SuppressWarnings("ImmutableEnumChecker") // List.of is immutable.
    private final List<String> packageSuffixes;

    ServerModule(String library, String... packageSuffixes) {
        this.library = library;
        this.packageSuffixes = List.of(packageSuffixes);
    }

    boolean isIn(Postgres postgres) {
        return Finder.hasLibrary(postgres, library);
    }

    /** Returns the module's Debian packages for a server package such as {@code postgresql-15}. */
    List<String> packagesFor(String server) {
        return packageSuffixes.stream().map(suffix -> server + "-" + suffix).toList();
    }
}
