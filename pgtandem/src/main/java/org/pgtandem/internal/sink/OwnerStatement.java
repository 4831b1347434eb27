package org.pgtandem.internal.sink;

import java.util.Map;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.SecurityDefiner;

/** A statement that runs as a relation's owner, because it can execute code that the owner defined. */
record OwnerStatement(String owner, String sql) {
    OwnerStatement(Row row) {
        this(row.text(1), row.text(2));
    }

    void run(PgConnection target) {
        run(target, Map.of("search_path", "pg_catalog, public, pg_temp"));
    }

    void run(PgConnection target, Map<String, String> settings) {
        new SecurityDefiner(target, SecurityDefiner.effectiveRole(target, owner).orElseThrow()).execute(sql, settings);
    }
}
