package org.pgtandem.internal.target.write;

import java.util.Map;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Servers;

/** An empty target database with one connection, which all the tries of a property share. */
public final class ScratchDatabase implements AutoCloseable {
    private final Db db = Db.create(Servers.NEWEST_TARGET.get(), "ENCODING 'UTF8'");
    private final PgConnection connection = PgConnection.open(Endpoint.parse(Side.TARGET, db.uri(), Map.of()), "test");

    public PgConnection connection() {
        return connection;
    }

    /** Reads the definition of a table in the schema {@code public}. */
    Table table(String name) {
        return TargetTables.find(connection, new TargetName("public", name)).orElseThrow();
    }

    /** Opens a writer for a table in the schema {@code public}, as if the source had the same table. */
    public TableWriter writerFor(String name) {
        return TableWriter.open(connection, Mapping.IDENTITY.table(table(name), connection.major(), Filter.NONE));
    }

    @Override
    public void close() {
        connection.close();
        db.drop();
    }
}
