package org.pgtandem.internal.target.extension;

import java.util.List;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.catalog.UserCode;

/**
 * A table or sequence that is a member of an extension.
 *
 * @param version the extension's version
 * @param isConfiguration whether the extension has marked it with {@code pg_extension_config_dump}
 * @param condition the WHERE clause that selects the user's rows of a configuration table; empty for all rows
 * @param bytes the size of its main fork
 * @param untrustedOwner the owner, if that role's code must not run with our privileges; otherwise empty
 */
record ExtensionRelation(
        long oid,
        TableName name,
        boolean isSequence,
        String extension,
        String version,
        boolean isConfiguration,
        String condition,
        long bytes,
        boolean readable,
        boolean writable,
        String untrustedOwner) {
    /**
     * The extensions whose rows describe one server, its replication or its outgoing requests. They are never copied,
     * because the target would then act in the source's name.
     */
    private static final Set<String> SERVER_BOUND = Set.of(
            "bdr",
            "citus",
            "citus_columnar",
            "pg_net",
            "pgactive",
            "pgautofailover",
            "pglogical",
            "repmgr",
            "spock",
            "timescaledb");

    /**
     * Lists the relations. The size comes from {@code relpages}, because {@code pg_relation_size} would wait for a
     * lock.
     */
    private static final String QUERY = """
            SELECT c.oid, nspname, relname, relkind = 'S', extname, extversion, coalesce(c.oid = ANY (extconfig), false),
                   coalesce(extcondition[array_position(extconfig, c.oid)], ''), relpages::int8 * current_setting('block_size')::int,
                   usable AND has_table_privilege(c.oid, 'SELECT'),
                   usable AND has_table_privilege(c.oid, 'UPDATE')
                       AND (relkind = 'S' OR has_table_privilege(c.oid, 'INSERT') AND has_table_privilege(c.oid, 'DELETE')),
                   CASE WHEN @UNTRUSTED@ THEN pg_get_userbyid(relowner)::text ELSE '' END
            FROM pg_extension e JOIN pg_depend ON refclassid = e.tableoid AND refobjid = e.oid AND deptype = 'e'
            JOIN pg_class c ON classid = c.tableoid AND c.oid = objid JOIN pg_namespace n ON n.oid = relnamespace,
            LATERAL (SELECT has_schema_privilege(n.oid, 'USAGE') AND NOT row_security_active(c.oid)) access (usable)
            WHERE relkind IN ('r', 'S') AND nspname !~ '^pg_' AND extname !~ ? ORDER BY c.oid
            """.replace("@UNTRUSTED@", UserCode.isUntrusted("relowner"));

    /**
     * Returns all such relations in OID order. That is the order of creation, so a table follows those that its foreign
     * keys refer to.
     */
    static List<ExtensionRelation> all(PgConnection connection) {
        return connection.query(
                QUERY,
                row -> new ExtensionRelation(
                        row.number(1),
                        new TableName(row.text(2), row.text(3)),
                        row.flag(4),
                        row.text(5),
                        row.text(6),
                        row.flag(7),
                        row.text(8).strip(),
                        row.number(9),
                        row.flag(10),
                        row.flag(11),
                        row.text(12)),
                CloudProviders.EXTENSIONS);
    }

    boolean is(String extensionName, String relationName) {
        return extension.equals(extensionName) && name.name().equals(relationName);
    }

    boolean isServerBound() {
        return SERVER_BOUND.contains(extension);
    }

    /**
     * Returns whether the relation's file is empty, which works even if our role may not read it. A sequence's file is
     * never empty.
     */
    boolean isEmpty(PgConnection connection) {
        return connection.queryBoolean("SELECT pg_relation_size(?::oid) = 0", oid);
    }

    /** Returns an SQL expression for the ID of the transaction that last ran a script of the extension. */
    String scriptXidExpression() {
        return "(SELECT xmin FROM pg_catalog.pg_extension WHERE extname = " + Sql.literal(extension) + ")";
    }
}
