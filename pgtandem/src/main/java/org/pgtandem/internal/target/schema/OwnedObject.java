package org.pgtandem.internal.target.schema;

import java.util.Collection;
import java.util.List;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.dump.ObjectAddress;

/**
 * A relation, function, type or schema, with its owner.
 *
 * @param kind the keyword that both ALTER and GRANT accept for the object
 * @param schema empty if the object is itself a schema
 */
public record OwnedObject(ObjectAddress address, String kind, String identity, String schema, String owner) {
    /**
     * A FROM item {@code o} with all such objects, except those in system schemas, temporary schemas and our own
     * schema.
     */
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

    /** Selects the columns that {@link #read} expects. */
    static final String SELECT =
            "SELECT o.catalog, o.oid, kind, identity, CASE kind WHEN 'SCHEMA' THEN '' ELSE nspname END, pg_get_userbyid(o.owner) FROM "
                    + ALL;

    /** A condition on {@link #ALL} that selects the objects given to {@link #parametersFor}. */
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
     * Returns the script that changes an object's owner. Only a superuser can give an object to a role without CREATE
     * on its schema, so otherwise the script grants that privilege for the moment of the change.
     *
     * @param object the object's kind and name, as they follow ALTER
     */
    public static String alterOwnerScript(String object, String schema, String role, boolean superuser) {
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
