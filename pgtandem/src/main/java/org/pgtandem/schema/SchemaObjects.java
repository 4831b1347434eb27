package org.pgtandem.schema;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import org.pgtandem.catalog.Providers;
import org.pgtandem.catalog.Relation;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Sql;

/** Lists a database's own objects in a way that can be compared with another database's. */
public final class SchemaObjects {
    /**
     * @param name as SQL names it
     * @param owner empty for an object that has none of its own
     * @param hash of its definition; empty if that was not asked for
     */
    public record Found(ObjectAddress address, String type, String name, String owner, String hash, Form form) {
        public String identity() {
            return type + " " + name;
        }
    }

    /** What may make an object's definition read differently in a faithful copy. */
    public enum Form {
        FIXED,
        /** It has a query, or a function of the SQL standard's, and another major version may word it otherwise. */
        VERSIONED,
        /** Row filters can leave it not valid, or out. */
        FOREIGN_KEY
    }

    /** Each kind, as its catalog, OID, column, owner, privileges and definition. Only a definition takes any locks. */
    private static final String QUERY = """
            WITH providers AS (SELECT oid FROM pg_roles WHERE rolname ~ ?), relations AS (
                SELECT c.* FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S', 'c') AND
            """ + Relation.IS_USERS + """
            ), objects (catalog, oid, part, owner, acl, definition) AS (
                SELECT 'pg_class'::regclass, oid, 0, relowner, relacl, CASE WHEN WHOLE THEN concat(relkind, relrowsecurity, relforcerowsecurity, reloptions,
                    CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(oid) END,
                    (SELECT concat_ws(' ', seqincrement, seqmin, seqmax, seqcycle) FROM pg_sequence WHERE seqrelid = r.oid)) END FROM relations r
                UNION ALL SELECT 'pg_class'::regclass, indexrelid, 0, 0, NULL, CASE WHEN WHOLE THEN pg_get_indexdef(indexrelid) END
                FROM pg_index JOIN relations ON oid = indrelid WHERE indisvalid
                UNION ALL SELECT tableoid, oid, 0, proowner, coalesce(proacl, acldefault('f', proowner)), CASE WHEN WHOLE AND prokind <> 'a' THEN
                    -- From 14 a procedure's arguments say IN.
                    regexp_replace(pg_get_functiondef(oid), '([(,] ?)IN ', '\\1', 'g') END
                FROM pg_proc WHERE oid >= 16384 AND (prolang <> 12 OR prokind = 'a')
                UNION ALL SELECT tableoid, oid, 0, typowner, coalesce(typacl, acldefault('T', typowner)), concat(typbasetype::regtype, typnotnull, typdefault, ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder))
                FROM pg_type t WHERE oid >= 16384 AND typtype IN ('d', 'e', 'r')
                UNION ALL SELECT tableoid, oid, 0, nspowner, nspacl, '' FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$|pgtandem$)'
                UNION ALL SELECT tableoid, oid, 0, 0, NULL, concat(evtevent, evttags, evtfoid::regprocedure, evtenabled) FROM pg_event_trigger WHERE evtname !~ '^pgtandem'
                UNION ALL SELECT 'pg_class'::regclass, attrelid, attnum, 0, attacl, concat(format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull,
                        -- From 17 a partition shows its parent's identity.
                        CASE WHEN NOT relispartition THEN attidentity END, pg_get_expr(adbin, adrelid))
                FROM relations r JOIN pg_attribute ON attrelid = r.oid LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
                WHERE WHOLE AND relkind IN ('r', 'p', 'c', 'v', 'f') AND attnum > 0 AND NOT attisdropped
                UNION ALL SELECT c.tableoid, c.oid, 0, 0, NULL, pg_get_constraintdef(c.oid) FROM pg_constraint c
                WHERE WHOLE AND contype <> 'n' AND conparentid = 0 AND (conrelid IN (SELECT oid FROM relations) OR contypid >= 16384)
                UNION ALL SELECT t.tableoid, t.oid, 0, 0, NULL, concat(pg_get_triggerdef(t.oid), tgenabled) FROM pg_trigger t JOIN relations r ON r.oid = tgrelid
                WHERE WHOLE AND NOT tgisinternal AND tgname !~ '^pgtandem_fence' AND tgparentid = 0
                UNION ALL SELECT w.tableoid, w.oid, 0, 0, NULL, concat(pg_get_ruledef(w.oid), ev_enabled) FROM pg_rewrite w JOIN relations r ON r.oid = ev_class WHERE WHOLE AND rulename <> '_RETURN'
                UNION ALL SELECT tableoid, oid, 0, 0, NULL, concat(polcmd, polroles::regrole[], pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
                FROM pg_policy WHERE WHOLE
                UNION ALL SELECT tableoid, oid, 0, 0, defaclacl, '' FROM pg_default_acl WHERE WHOLE AND PRIVILEGES AND defaclrole NOT IN (TABLE providers)
                    AND (SELECT bool_and(grantee = defaclrole) OR bool_or(grantee <> defaclrole AND grantee NOT IN (TABLE providers))
                         FROM aclexplode(defaclacl)) IS NOT FALSE
                UNION ALL SELECT tableoid, oid, 0, 0, NULL, '' FROM (
                    SELECT tableoid, oid FROM pg_extension WHERE extname !~ ? UNION ALL SELECT tableoid, oid FROM pg_statistic_ext
                    UNION ALL SELECT tableoid, oid FROM pg_operator UNION ALL SELECT tableoid, oid FROM pg_cast
                    UNION ALL SELECT tableoid, oid FROM pg_collation UNION ALL SELECT tableoid, oid FROM pg_ts_config
                    UNION ALL SELECT tableoid, oid FROM pg_ts_dict UNION ALL SELECT tableoid, oid FROM pg_foreign_server) others
                WHERE WHOLE AND oid >= 16384)
            SELECT catalog::oid, oid, type, identity, CASE owner WHEN 0 THEN '' ELSE pg_get_userbyid(owner) END, CASE WHEN WHOLE OR type = 'event trigger' THEN md5(concat(definition,
                    (SELECT description FROM pg_description WHERE WHOLE AND classoid = catalog AND objoid = oid AND objsubid = part),
                    ARRAY(SELECT grantee::regrole || privilege_type FROM aclexplode(acl) WHERE PRIVILEGES AND grantee <> owner AND grantee NOT IN (TABLE providers)
                    AND NOT starts_with(pg_get_userbyid(grantee), '@CODE_OWNER@')
                           AND NOT (type = 'schema' AND pg_get_userbyid(grantee) = ANY (?::name[])) AND privilege_type <> 'MAINTAIN' ORDER BY 1)))
                ELSE '' END,
                   CASE WHEN type = 'table constraint' AND starts_with(definition, 'FOREIGN KEY') THEN 'FOREIGN_KEY'
                        WHEN type IN ('view', 'materialized view', 'rule') OR type = 'schema' AND identity = 'public' OR definition !~ '\\nAS '
                            AND definition ~* '\\m(select|atomic|at time zone)\\M|(extract|date_part|substring|position|overlay|overlaps|trim|timezone|normalize)"?\\(' THEN 'VERSIONED'
                        ELSE 'FIXED' END
            FROM objects, pg_identify_object(catalog, oid, part)
            WHERE coalesce(schema, '') !~ '^(pg_temp|pgtandem$)' AND identity IS NOT NULL
                AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = oid AND deptype = 'e')
            """;

    private SchemaObjects() {}

    /** Only the objects that have an owner, and indexes and event triggers, without their definitions. */
    public static List<Found> outline(Database database) {
        return read(database, false, false, List.of());
    }

    /**
     * Definitions are read under locks, which must not be held while waiting for another. So this fails on a busy one.
     *
     * @param ourRoles roles whose privileges on schemas do not count, since {@code check} may have asked for them
     */
    public static List<Found> readBriefly(Database database, boolean whole, boolean privileges, List<String> ourRoles) {
        List<Found> found = new ArrayList<>();
        database.tentatively(() -> {
            List<Found> present = read(database, whole, privileges, ourRoles);
            found.addAll(whole ? HeldObjects.addTo(present, database) : present);
        });
        return found;
    }

    private static List<Found> read(Database database, boolean whole, boolean privileges, List<String> ourRoles) {
        return database.query(
                QUERY.replace("@CODE_OWNER@", CodeOwner.PREFIX)
                        .replace("WHOLE", String.valueOf(whole))
                        .replace("PRIVILEGES", String.valueOf(privileges)),
                row -> new Found(
                        new ObjectAddress(row.number(1), row.number(2)),
                        row.text(3),
                        row.text(4),
                        row.text(5),
                        row.text(6),
                        Form.valueOf(row.text(7))),
                Providers.ROLES,
                Providers.EXTENSIONS,
                ourRoles);
    }

    /** The roles that we connect as. */
    public static List<String> ourRoles(Database source, Database target) {
        return List.of(source.text("SELECT current_user"), target.text("SELECT current_user"));
    }

    /** What follows ALTER or DROP for one of the server's names for a type of object. */
    public static String keyword(String type) {
        return switch (type) {
            case "composite type" -> "TYPE";
            case "statistics object" -> "STATISTICS";
            default -> type.replace('-', ' ').toUpperCase(Locale.ROOT);
        };
    }

    /** Gives the target's objects of these names the owners that they have here. Call inside a transaction. */
    public static void giveOwners(Database target, List<Found> objects) {
        // A column's sequence can only follow its table.
        objects.stream()
                .sorted(Comparator.comparing(object -> object.type().equals("sequence")))
                .forEach(object -> target.tryInSavepoint(
                        "ALTER " + keyword(object.type()) + " " + object.name() + " OWNER TO "
                                + Sql.identifier(object.owner()),
                        "42",
                        "0A000"));
    }
}
