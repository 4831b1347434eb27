package org.pgtandem.internal.pg.storage;

import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;

/**
 * A text that is stored on a source, and that only our role may read.
 *
 * <p>It is the single row of a materialized view, which is never published, survives a crash and reaches standbys. A
 * dump contains neither the row nor the text, so a restored copy has no value. If a user refreshes the view, its query
 * reads the old row, and so the value stays.
 */
public final class StoredSecret {
    private static final String DEFINITION = """
            CREATE FUNCTION @NAME@() RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
            BEGIN
                RETURN coalesce((SELECT value FROM @NAME@), nullif(current_setting('pgtandem.new_secret', true), ''));
            END $$;
            CREATE MATERIALIZED VIEW @NAME@ AS SELECT 1 AS id, @NAME@() AS value WITH NO DATA;
            CREATE UNIQUE INDEX ON @NAME@ (id);
            REFRESH MATERIALIZED VIEW @NAME@;
            SET LOCAL pgtandem.new_secret = '';
            """;

    private final String name;

    public StoredSecret(String name) {
        this.name = "pgtandem." + Sql.readable(name);
    }

    /** Returns 256 random bits, in hex. */
    public static String randomKey() {
        byte[] key = new byte[32];
        new SecureRandom().nextBytes(key);
        return HexFormat.of().formatHex(key);
    }

    /** Returns the value. The result is empty if none was stored, or if the view has lost its row. */
    public Optional<String> read(PgConnection connection) {
        return connection.queryBoolean("SELECT relispopulated FROM pg_class WHERE oid = to_regclass(?)", name)
                ? connection.queryFirst("SELECT value FROM " + name + " WHERE value IS NOT NULL", row -> row.text(1))
                : Optional.empty();
    }

    /** Replaces any earlier value. The schema must exist. */
    public void write(PgConnection connection, String value) {
        connection.atomically(() -> OwnSchema.withoutEventTriggers(connection, () -> {
            connection.execute(dropScript());
            connection.queryString("SELECT set_config('pgtandem.new_secret', ?, true)", value);
            connection.execute(DEFINITION.replace("@NAME@", name));
            OwnSchema.revokeDefaultGrants(connection);
        }));
    }

    public void drop(PgConnection connection) {
        if (connection.queryBoolean("SELECT to_regprocedure(? || '()') IS NOT NULL", name)) {
            OwnSchema.withoutEventTriggers(connection, dropScript());
        }
    }

    public String dropScript() {
        return "DROP FUNCTION IF EXISTS " + name + "() CASCADE;";
    }
}
