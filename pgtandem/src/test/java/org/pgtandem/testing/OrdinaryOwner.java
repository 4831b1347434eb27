package org.pgtandem.testing;

/** A pair on whose source our role owns the database, and may not create event triggers. */
public final class OrdinaryOwner implements AutoCloseable {
    /** The same databases, as a superuser. */
    public final Pair admin;

    public final Pair pair;

    public OrdinaryOwner(Servers server) {
        admin = new Pair(server);
        pair = new Pair(giveDatabases(admin), admin.target);
    }

    /** Makes an ordinary role the owner of both databases, and returns the source as that role. */
    public static Db giveDatabases(Pair admin) {
        for (Db side : new Db[] {admin.source, admin.target}) {
            side.sql("""
                    DO 'BEGIN CREATE ROLE ordinary LOGIN REPLICATION; EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL; END';
                    ALTER DATABASE %s OWNER TO ordinary
                    """.formatted(side.name()));
        }
        return admin.source.as("ordinary");
    }

    @Override
    public void close() {
        pair.stop();
        admin.close();
    }
}
