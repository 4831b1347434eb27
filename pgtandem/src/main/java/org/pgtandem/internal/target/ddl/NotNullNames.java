package org.pgtandem.internal.target.ddl;

import java.util.List;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.SchemaObject;

/** Renames a NOT NULL constraint that has a name only on a newer target, when the source gives that name to a constraint. */
final class NotNullNames {
    private static final String NAMED = """
            SELECT coalesce(attname, ''), ARRAY(SELECT conname::text FROM pg_constraint WHERE conname ~ '_not_null[0-9]*$' AND connamespace = c.connamespace)
            FROM pg_constraint c LEFT JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1]
            WHERE contype = 'n' AND conname = ?::name AND (conrelid = to_regclass(?) OR contypid = to_regtype(?))
            """;

    private record Named(String column, List<String> taken) {}

    private NotNullNames() {}

    /**
     * Frees a name on a table or a domain. The server renames a parent's constraint only if it has the same name in all
     * children. Otherwise the constraint is dropped and added again, which scans the table. If both ways fail, so does the
     * statement that needs the name.
     */
    static void free(PgConnection target, SchemaObject root, String name) {
        String alter = "ALTER " + (root.kind() == Kind.DOMAIN ? "DOMAIN " : "TABLE ") + root.sqlName();
        target.queryFirst(NAMED, row -> new Named(row.text(1), row.textArray(2)), name, root.sqlName(), root.sqlName())
                .ifPresent(found -> {
                    String other = Sql.identifier(
                            NotNullClauses.unusedName(root.name(), found.column(), Set.copyOf(found.taken())));
                    if (!target.tryInSavepoint(
                                    alter + " RENAME CONSTRAINT " + Sql.identifier(name) + " TO " + other, "42")
                            && !found.column().isEmpty()) {
                        target.tryInSavepoint(
                                alter + " DROP CONSTRAINT " + Sql.identifier(name) + "; " + alter + " ADD CONSTRAINT "
                                        + other + " NOT NULL " + Sql.identifier(found.column()),
                                "42",
                                "55000");
                    }
                });
    }
}
