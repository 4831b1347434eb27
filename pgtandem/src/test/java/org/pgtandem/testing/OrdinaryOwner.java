package org.pgtandem.testing;

/** A pair on whose source our role owns the database, and may not create event triggers. */
public final class OrdinaryOwner implements AutoCloseable {
    /** The same databases, as a superuser. */
    public final Pair admin;

    public final Pair pair;

    public OrdinaryOwner(Servers server) {
        admin = new Pair(server);
        for (Db side : new Db[] {admin.source, admin.target}) {
            side.sql("""
                    DO 'BEGIN CREATE ROLE ordinary LOGIN REPLICATION; EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL; END';
                    ALTER DATABASE %s OWNER TO ordinary
                    """.formatted(side.name()));
        }
        pair = new Pair(admin.source.as("ordinary"), admin.target);
    }

    @Override
    public void close() {
        pair.stop();
        admin.close();
    }
}
