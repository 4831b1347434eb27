package org.pgtandem.internal.pg.catalog;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;

/** Finds the roles whose members can do all that a superuser can. Our hints must never advise granting one of them. */
public final class Superusers {
    /**
     * The three predefined roles count too, because access to the server's files and programs leads to a superuser's
     * rights.
     */
    private static final String WITH_MEMBERS = """
            WITH RECURSIVE powerful (role) AS (
                SELECT oid FROM pg_roles
                WHERE rolsuper OR rolname IN ('pg_execute_server_program', 'pg_write_server_files', 'pg_read_server_files')
                UNION SELECT member FROM pg_auth_members JOIN powerful ON roleid = role)
            SELECT rolname FROM pg_roles JOIN powerful ON oid = role
            """;

    private Superusers() {}

    /** Returns the names of the superusers and those predefined roles, and of their direct and indirect members. */
    public static List<String> andTheirMembers(PgConnection server) {
        return server.queryStrings(WITH_MEMBERS);
    }
}
