package org.pgtandem.internal.pg.catalog;

import java.util.List;
import java.util.regex.Pattern;
import org.pgtandem.internal.pg.PgConnection;

/**
 * Finds the objects that a managed service, such as RDS or Cloud SQL, keeps in its customers' databases for its own
 * use. They are recognized by the names of the service's roles.
 */
public final class CloudProviders {
    /** A regular expression for the services' role names, which means the same to Java and to the server. */
    public static final String ROLES =
            "^(rds(_.*|admin|repladmin|topmgr|proxyadmin|writeforwarduser)|cloudsql.*|azure_.*|azuresu|alloydb.*)$";

    /** A regular expression for the extensions that exist only on one service. */
    public static final String EXTENSIONS = "^(rds_|aws_|aurora_|google_|cloudsql|alloydb|azure($|_)|pgaadauth$)";

    /**
     * A query for the OIDs of the service's superusers, which no customer can act as. Its other roles, such as
     * rds_superuser, can own customers' tables.
     */
    public static final String SUPERUSERS =
            "SELECT operator.oid FROM pg_catalog.pg_roles operator WHERE operator.rolsuper AND operator.rolname ~ '"
                    + ROLES + "'";

    /**
     * A query for the catalogs and OIDs of the objects that {@link #SUPERUSERS} own. Members of extensions are left out:
     * those roles install extensions too, but on the customer's behalf.
     */
    public static final String OBJECTS = """
            SELECT catalog, object FROM (
                SELECT tableoid, oid, relowner FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND relpersistence <> 't'
                UNION ALL SELECT tableoid, oid, proowner FROM pg_proc
                UNION ALL SELECT tableoid, oid, evtowner FROM pg_event_trigger
                UNION ALL SELECT tableoid, oid, nspowner FROM pg_namespace n WHERE nspname !~ '^(pg_|public$)' AND n.oid NOT IN (
                    SELECT extnamespace FROM pg_extension
                    UNION SELECT relnamespace FROM pg_class WHERE relowner NOT IN (@OPERATORS@)
                    UNION SELECT pronamespace FROM pg_proc WHERE proowner NOT IN (@OPERATORS@)
                    UNION SELECT typnamespace FROM pg_type WHERE typowner NOT IN (@OPERATORS@) OR typtype IN ('d', 'e', 'r'))
                ) owned (catalog, object, owner)
            WHERE object >= 16384 AND owner IN (@OPERATORS@)
                AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = object AND deptype = 'e')
            """.replace("@OPERATORS@", SUPERUSERS);

    private static final Pattern ROLE = Pattern.compile(ROLES);
    private static final Pattern EXTENSION = Pattern.compile(EXTENSIONS);

    private CloudProviders() {}

    public static boolean isRole(String name) {
        return ROLE.matcher(name).find();
    }

    public static boolean isExtension(String name) {
        return EXTENSION.matcher(name).find();
    }

    /** Returns whether the server has a managed service's superuser. If not, no object belongs to a service. */
    public static boolean isManagedService(PgConnection connection) {
        return connection.queryBoolean("SELECT EXISTS (" + SUPERUSERS + ")");
    }

    public static List<String> roles(PgConnection connection) {
        return connection.queryStrings("SELECT rolname FROM pg_roles WHERE rolname ~ ? ORDER BY 1", ROLES);
    }

    public static List<TableName> tables(PgConnection connection) {
        return !isManagedService(connection)
                ? List.of()
                : connection.query(
                        "SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p') AND (c.tableoid, c.oid) IN ("
                                + OBJECTS + ")",
                        row -> new TableName(row.text(1), row.text(2)));
    }
}
