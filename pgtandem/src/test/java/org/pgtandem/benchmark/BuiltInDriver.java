package org.pgtandem.benchmark;

import org.pgtandem.testing.Db;

/** A subscription of PostgreSQL's own, with its fastest options. */
record BuiltInDriver(Db source, Db target) implements ToolDriver {
    @Override
    public void copy() {
        target.sql(source.dump());
        source.sql("CREATE PUBLICATION everything FOR ALL TABLES");
        target.sql("CREATE SUBSCRIPTION built_in CONNECTION '" + source.uri()
                + "' PUBLICATION everything WITH (binary, streaming = "
                + (target.server().postgres().major() >= 16 ? "parallel)" : "on)"));
        Benchmarks.await(target, "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel");
    }

    @Override
    public void stop() {
        target.sql("ALTER SUBSCRIPTION built_in DISABLE");
        Benchmarks.awaitIdleSlots(source);
    }

    @Override
    public void resume() {
        target.sql("ALTER SUBSCRIPTION built_in ENABLE");
    }
}
