package org.pgtandem.benchmark;

import java.nio.file.Files;
import java.nio.file.Path;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.testing.Db;

/** The pglogical extension. It takes a table without a key only in a set that replicates only inserts. */
record PglogicalDriver(Db source, Db target) implements ToolDriver {
    static boolean isInstalledFor(Postgres postgres) {
        Path config = postgres.bin().resolve("pg_config");
        return Files.isExecutable(config)
                && Files.exists(Path.of(
                        Benchmarks.run(new ProcessBuilder(config.toString(), "--sharedir"))
                                .strip(),
                        "extension",
                        "pglogical.control"));
    }

    @Override
    public void prepare() {
        source.sql(node(source) + """
                SELECT pglogical.replication_set_add_table(CASE WHEN relhasindex THEN 'default' ELSE 'default_insert_only' END, oid)
                FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
                """);
        target.sql(node(target));
    }

    @Override
    public void copy() {
        target.sql("SELECT pglogical.create_subscription('other', '" + address(source)
                + "', synchronize_structure => true)");
        Benchmarks.await(target, "SELECT status = 'replicating' FROM pglogical.show_subscription_status()");
    }

    @Override
    public void stop() {
        target.sql("SELECT pglogical.alter_subscription_disable('other', true)");
        Benchmarks.awaitIdleSlots(source);
    }

    @Override
    public void resume() {
        target.sql("SELECT pglogical.alter_subscription_enable('other', true)");
    }

    private static String node(Db db) {
        return "CREATE EXTENSION pglogical; SELECT pglogical.create_node('" + db.name() + "', '" + address(db) + "');";
    }

    private static String address(Db db) {
        return "host=127.0.0.1 port=" + db.server().port() + " user=" + db.user() + " dbname=" + db.name();
    }
}
