package org.pgtandem.state;

import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.Optional;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Sql;

/**
 * A text that is stored on a source, and that only our role may read.
 *
 * <p>It is the one row of a materialized view, which is never published, survives a crash and reaches standbys. A dump
 * has neither the row nor the text, so a restored copy has no value. When somebody else refreshes the view, its query
 * reads the old row, and so the value stays.
 */
public final class Secret {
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

    public Secret(String name) {
        this.name = "pgtandem." + Sql.readable(name);
    }

    /** 256 random bits, in hex. */
    public static String randomKey() {
        byte[] key = new byte[32];
        new SecureRandom().nextBytes(key);
        return HexFormat.of().formatHex(key);
    }

    /** Empty if there is none, or if the view has lost its row. */
    public Optional<String> read(Database database) {
        return database.holds("SELECT relispopulated FROM pg_class WHERE oid = to_regclass(?)", name)
                ? database.first("SELECT value FROM " + name + " WHERE value IS NOT NULL", row -> row.text(1))
                : Optional.empty();
    }

    /** Replaces any earlier value. The schema must exist. */
    public void write(Database database, String value) {
        database.atomically(() -> OwnSchema.withoutEventTriggers(database, () -> {
            database.execute(dropScript());
            database.text("SELECT set_config('pgtandem.new_secret', ?, true)", value);
            database.execute(DEFINITION.replace("@NAME@", name));
            OwnSchema.revokeDefaultGrants(database);
        }));
    }

    public void drop(Database database) {
        if (database.holds("SELECT to_regprocedure(? || '()') IS NOT NULL", name)) {
            OwnSchema.withoutEventTriggers(database, dropScript());
        }
    }

    public String dropScript() {
        return "DROP FUNCTION IF EXISTS " + name + "() CASCADE;";
    }
}
