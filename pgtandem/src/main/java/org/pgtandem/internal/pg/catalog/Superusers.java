package org.pgtandem.internal.pg.catalog;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;

/** The roles whose members can do all that a superuser can. No hint may advise joining one. */
public final class Superusers {
    /** The three predefined roles reach the server's files and programs, and through those a superuser's rights. */
    private static final String WITH_MEMBERS = """
            WITH RECURSIVE powerful (role) AS (
                SELECT oid FROM pg_roles
                WHERE rolsuper OR rolname IN ('pg_execute_server_program', 'pg_write_server_files', 'pg_read_server_files')
                UNION SELECT member FROM pg_auth_members JOIN powerful ON roleid = role)
            SELECT rolname FROM pg_roles JOIN powerful ON oid = role
            """;

    private Superusers() {}

    /** The names of the superusers, and of every role from which a chain of memberships leads to one. */
    public static List<String> andTheirMembers(PgConnection server) {
        return server.queryStrings(WITH_MEMBERS);
    }
}
