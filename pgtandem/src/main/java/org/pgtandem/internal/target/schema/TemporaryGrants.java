package org.pgtandem.internal.target.schema;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.dump.ObjectAddress;

/**
 * Gives a role ownership and privileges on the target, so that a statement can run as that role. The same transaction
 * takes them back, so no other session sees them. Objects are tracked by OID, since the statement may rename or drop
 * them.
 */
final class TemporaryGrants {
    /**
     * Selects the privileges that the role has been granted on an object. They must be granted again afterwards,
     * because a role loses them by becoming the owner and then ceasing to be.
     */
    private static final String GRANTED = """
            SELECT privilege_type || coalesce(' (' || quote_ident(attname) || ')', ''), is_grantable FROM (
                SELECT NULL::name, acl FROM @ALL@ WHERE o.catalog = ?::oid AND o.oid = ?::oid
                UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = ?::oid AND NOT attisdropped) lists (attname, acl), aclexplode(acl)
            WHERE pg_get_userbyid(grantee) = ?
            """.replace("@ALL@", OwnedObject.ALL);

    private static final String LACKING = """
             AND NOT CASE kind WHEN 'SCHEMA' THEN has_schema_privilege(@ROLE@, o.oid, @WANTED@) WHEN 'TYPE' THEN has_type_privilege(@ROLE@, o.oid, @WANTED@)
                ELSE has_table_privilege(@ROLE@, o.oid, @WANTED@) END
            """;

    private record Privilege(String name, boolean grantable) {}

    private final PgConnection target;
    private final String role;
    private final boolean superuser;
    private final List<OwnedObject> owned = new ArrayList<>();
    private final Map<ObjectAddress, List<Privilege>> ownPrivileges = new HashMap<>();
    private final Map<String, List<OwnedObject>> privileges = new HashMap<>();
    private boolean mayCreateSchemas;

    /** Use an instance inside one transaction. If the statement fails, the rollback undoes the grants. */
    TemporaryGrants(PgConnection target, String role) {
        this.target = target;
        this.role = role;
        this.superuser = "on".equals(target.driver().getParameterStatus("is_superuser"));
    }

    /**
     * Grants the privilege on those objects where the role lacks it.
     *
     * @param objects schemas, types or tables, to all of which the privilege must apply
     */
    void grantPrivilege(String privilege, Collection<OwnedObject> objects) {
        if (objects.isEmpty()) {
            return;
        }
        List<OwnedObject> lacking = target.query(
                OwnedObject.SELECT + " WHERE " + OwnedObject.AMONG
                        + Sql.escapeQuestionMarks(LACKING.replace("@WANTED@", Sql.literal(privilege))
                                .replace("@ROLE@", Sql.literal(role) + "::name")),
                OwnedObject::read,
                OwnedObject.parametersFor(objects));
        if (!lacking.isEmpty()) {
            // Serialize, because the second of two concurrent transactions that change an object's privileges would
            // fail.
            target.execute("SELECT pg_advisory_xact_lock(hashtext('pgtandem'), hashtext('loan'));"
                    + statementsFor(lacking, "GRANT " + privilege + " ON ", " TO "));
            privileges.computeIfAbsent(privilege, unused -> new ArrayList<>()).addAll(lacking);
        }
    }

    void grantCreateOnDatabase() {
        mayCreateSchemas =
                !target.queryBoolean("SELECT has_database_privilege(?::name, current_database(), 'CREATE')", role);
        if (mayCreateSchemas) {
            target.execute("GRANT CREATE ON DATABASE " + database() + " TO " + Sql.identifier(role));
        }
    }

    void grantOwnership(Collection<OwnedObject> objects) {
        for (OwnedObject object : objects) {
            if (!object.owner().equals(role)) {
                ObjectAddress address = object.address();
                ownPrivileges.put(
                        address,
                        target.query(
                                GRANTED,
                                row -> new Privilege(row.text(1), row.flag(2)),
                                address.catalog(),
                                address.oid(),
                                address.isRelation() ? address.oid() : 0,
                                role));
                setOwner(object, role);
                owned.add(object);
            }
        }
    }

    /** Returns the owner that an object had before the role got it. */
    Optional<String> previousOwnerOf(ObjectAddress address) {
        return owned.stream()
                .filter(object -> object.address().equals(address))
                .map(OwnedObject::owner)
                .findFirst();
    }

    /**
     * Revokes the temporary privileges. Call before {@link #restoreOwners}, since which objects the role keeps may
     * depend on its privileges.
     */
    void revokePrivileges() {
        privileges.forEach((privilege, objects) ->
                run(statementsFor(stillExisting(objects), "REVOKE " + privilege + " ON ", " FROM ")));
        if (mayCreateSchemas) {
            target.execute("REVOKE CREATE ON DATABASE " + database() + " FROM " + Sql.identifier(role));
        }
    }

    /**
     * Returns the objects to their previous owners, and restores the role's earlier privileges on them.
     *
     * @param stays selects the objects that the role is to keep
     */
    void restoreOwners(Predicate<OwnedObject> stays) {
        for (OwnedObject object : stillExisting(owned)) {
            if (!stays.test(object)) {
                setOwner(object, previousOwnerOf(object.address()).orElseThrow());
                run(ownPrivileges.getOrDefault(object.address(), List.of()).stream()
                        .map(privilege -> "GRANT " + privilege.name() + " ON " + object.sql() + " TO "
                                + Sql.identifier(role) + (privilege.grantable() ? " WITH GRANT OPTION;" : ";"))
                        .collect(joining()));
            }
        }
    }

    /** Changes an object's owner permanently. */
    void setOwner(OwnedObject object, String owner) {
        // ALTER TABLE works for every kind of relation.
        target.execute(OwnedObject.alterOwnerScript(object.sql(), object.schema(), owner, superuser));
    }

    private List<OwnedObject> stillExisting(List<OwnedObject> objects) {
        return objects.isEmpty()
                ? List.of()
                : target.query(
                        OwnedObject.SELECT + " WHERE " + OwnedObject.AMONG,
                        OwnedObject::read,
                        OwnedObject.parametersFor(objects));
    }

    private String statementsFor(List<OwnedObject> objects, String verb, String preposition) {
        return objects.stream()
                .map(object -> verb + object.sql() + preposition + Sql.identifier(role) + ";")
                .collect(joining());
    }

    private void run(String script) {
        if (!script.isEmpty()) {
            target.execute(script);
        }
    }

    private String database() {
        return Sql.identifier(target.queryString("SELECT current_database()"));
    }
}
