package org.pgtandem.internal.target.schema;

import java.util.Collection;
import java.util.List;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.dump.ObjectAddress;

/**
 * A relation, function, type or schema, with its owner.
 *
 * @param kind the word that both ALTER and GRANT take for it
 * @param schema empty for a schema
 */
record OwnedObject(ObjectAddress address, String kind, String identity, String schema, String owner) {
    /** A FROM item {@code o} with all of them, but for ours and temporary ones. */
    static final String ALL = """
            (SELECT objects.*, nspname FROM (
                SELECT tableoid, oid, relnamespace, relname, relowner, relacl, CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, oid::regclass::text, relkind
                    FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
                UNION ALL SELECT tableoid, oid, pronamespace, proname, proowner, proacl, 'ROUTINE', oid::regprocedure::text, ' ' FROM pg_proc
                UNION ALL SELECT tableoid, oid, typnamespace, typname, typowner, typacl, 'TYPE', oid::regtype::text, ' ' FROM pg_type
                    WHERE typtype IN ('d', 'e', 'r') OR typtype = 'c' AND (SELECT relkind = 'c' FROM pg_class WHERE oid = typrelid)
                UNION ALL SELECT tableoid, oid, oid, nspname, nspowner, nspacl, 'SCHEMA', oid::regnamespace::text, ' ' FROM pg_namespace
                ) objects (catalog, oid, namespace, name, owner, acl, kind, identity, relkind)
            JOIN pg_namespace n ON n.oid = namespace WHERE nspname !~ '^(pg_|information_schema$|pgtandem$)') o
            """;

    /** What {@link #read} takes. */
    static final String SELECT =
            "SELECT o.catalog, o.oid, kind, identity, CASE kind WHEN 'SCHEMA' THEN '' ELSE nspname END, pg_get_userbyid(o.owner) FROM "
                    + ALL;

    /** A condition on {@link #ALL} that picks some of them. */
    static final String AMONG =
            " o.oid = ANY (?::oid[]) AND (o.catalog, o.oid) IN (SELECT * FROM unnest(?::oid[], ?::oid[])) ";

    static OwnedObject read(Row row) {
        return new OwnedObject(
                new ObjectAddress(row.number(1), row.number(2)), row.text(3), row.text(4), row.text(5), row.text(6));
    }

    /** The parameters of {@link #AMONG}. */
    static Object[] parametersFor(Collection<OwnedObject> objects) {
        List<Long> oids = objects.stream().map(object -> object.address.oid()).toList();
        return new Object[] {
            oids, objects.stream().map(object -> object.address.catalog()).toList(), oids
        };
    }

    /**
     * The script that gives an object to a role. Anyone but a superuser can give one only to a role that may create in
     * its schema.
     *
     * @param object what follows ALTER
     */
    static String giving(String object, String schema, String role, boolean superuser) {
        String alter = "ALTER " + object + " OWNER TO " + Sql.identifier(role) + ";\n";
        if (superuser || schema.isEmpty()) {
            return alter;
        }
        String privilege = "CREATE ON SCHEMA " + Sql.identifier(schema);
        return "DO "
                + Sql.literal("BEGIN IF pg_catalog.has_schema_privilege(" + Sql.literal(role) + ", "
                        + Sql.literal(schema) + ", 'CREATE') THEN " + alter + "ELSE GRANT " + privilege + " TO "
                        + Sql.identifier(role) + "; " + alter + "REVOKE " + privilege + " FROM "
                        + Sql.identifier(role) + "; END IF; END")
                + ";\n";
    }

    String sql() {
        return kind + " " + identity;
    }
}
