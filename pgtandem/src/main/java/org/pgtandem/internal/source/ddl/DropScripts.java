package org.pgtandem.internal.source.ddl;

import java.util.stream.Collectors;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;

/**
 * Writes safe scripts for DROP commands whose own text could drop more in another database than it did on the source.
 */
final class DropScripts {
    /**
     * A PL/pgSQL block that fails if the roles still own an object. Such an object survived the DROP OWNED on the
     * source, so REASSIGN OWNED, which fires no event trigger, must have given it another owner first.
     */
    private static final String REQUIRE_NOTHING_OWNED = """
            DECLARE
              owned pg_catalog.text := (
                SELECT pg_catalog.pg_describe_object(classid, objid, 0)
                FROM pg_catalog.pg_shdepend JOIN pg_catalog.pg_roles r ON r.oid = refobjid
                WHERE (rolname = ANY (%s::pg_catalog.name[]) OR %s AND rolname = current_user) AND deptype = 'o'
                  AND dbid = (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database())
                  AND classid NOT IN ('pg_catalog.pg_default_acl'::regclass, 'pg_catalog.pg_user_mapping'::regclass)
                  AND NOT (classid = 'pg_catalog.pg_proc'::regclass AND objid IN (
                    SELECT oid FROM pg_catalog.pg_proc WHERE pronamespace = pg_catalog.pg_my_temp_schema()))
                ORDER BY objid LIMIT 1);
            BEGIN
              IF owned IS NOT NULL THEN
                RAISE 'DROP OWNED would drop %%, which the source has kept; give it away with REASSIGN OWNED', owned;
              END IF;
            END""";

    private DropScripts() {}

    /** Returns the script for a command, which is the statement itself if that is safe. */
    static String script(DdlCommand command, SqlText statement) {
        if (command.is("DROP OWNED")) {
            return ofOwned(command, statement);
        }
        return namesUnreportedRelations(command, statement) ? ofRelations(command, statement) : statement.text();
    }

    /**
     * Returns the script for DROP OWNED. It first drops the objects that the source dropped, and checks that the roles
     * own nothing else. The statement itself then only revokes privileges.
     */
    private static String ofOwned(DdlCommand command, SqlText statement) {
        boolean ofCaller = statement.contains("current_user") || statement.contains("current_role");
        String drops = command.dropped().stream()
                .filter(DroppedObject::original)
                .flatMap(dropped -> dropped.statement().stream())
                .map(drop -> drop + "\n")
                .collect(Collectors.joining());
        String check = REQUIRE_NOTHING_OWNED.formatted(Sql.array(RoleNames.in(statement)), ofCaller);
        return drops + "DO " + Sql.dollarQuote(check) + ";\n" + statement.text();
    }

    /**
     * Whether the statement names more relations than the trigger reported. An unreported relation may be temporary,
     * and in another database its name would resolve to the permanent relation that it hid.
     */
    private static boolean namesUnreportedRelations(DdlCommand command, SqlText statement) {
        return command.is("DROP TABLE", "DROP VIEW", "DROP SEQUENCE", "DROP INDEX")
                && statement.findAll(",").count() + 1
                        > command.dropped().stream()
                                .filter(DroppedObject::original)
                                .count();
    }

    private static String ofRelations(DdlCommand command, SqlText statement) {
        String names = command.dropped().stream()
                .filter(DroppedObject::original)
                .map(DroppedObject::identity)
                .collect(Collectors.joining(", "));
        return command.tag() + " IF EXISTS " + names
                + (statement.hasAt(statement.size() - 1, "cascade") ? " CASCADE" : "");
    }
}
