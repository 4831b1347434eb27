package org.pgtandem.benchmark;

import java.util.function.BiFunction;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.testing.Db;

/** The tools that are compared. */
enum Tool {
    BUILT_IN("built-in", BuiltInDriver::new),
    PGTANDEM("pgtandem", PgtandemDriver::new),
    PGLOGICAL("pglogical", PglogicalDriver::new),
    PG_DUMP("pg_dump -j2", Copiers::pgDump),
    PGCOPYDB("pgcopydb", Copiers::pgcopydb);

    final String label;

    @SuppressWarnings("ImmutableEnumChecker") // A constructor has no state.
    private final BiFunction<Db, Db, ToolDriver> factory;

    Tool(String label, BiFunction<Db, Db, ToolDriver> factory) {
        this.label = label;
        this.factory = factory;
    }

    ToolDriver between(Db source, Db target) {
        return factory.apply(source, target);
    }

    boolean isInstalledFor(Postgres postgres) {
        return switch (this) {
            case PGLOGICAL -> PglogicalDriver.isInstalledFor(postgres);
            case PGCOPYDB -> Copiers.hasPgcopydbFor(postgres);
            case BUILT_IN, PGTANDEM, PG_DUMP -> true;
        };
    }

    boolean takes(Workload workload) {
        return switch (this) {
            case PG_DUMP, PGCOPYDB -> workload == Workload.COPY;
            case PGLOGICAL -> workload != Workload.KEYLESS;
            case BUILT_IN, PGTANDEM -> true;
        };
    }
}
