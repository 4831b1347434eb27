package org.pgtandem.internal.target.ddl;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.DroppedObject;
import org.pgtandem.internal.target.globals.TargetOwnedObjects;
import org.pgtandem.internal.util.Lists;

/**
 * Protects the tables and privileges of the target's other users from a command. It blocks if a change of privileges, of
 * default privileges or of a schema, or a DROP ... CASCADE, affects them.
 */
final class TargetOnlyObjects {
    /**
     * A WITH clause that lists relations and routines, and whether each belongs to other users. An owned sequence
     * counts as its table does. A routine counts as the source's if the source has one with the same body, because the
     * source may have renamed it since the command.
     */
    private static final String OBJECTS = """
            WITH listed (catalog, object) AS (SELECT * FROM unnest(?::oid[], ?::oid[])),
            objects (catalog, object, namespace, owner, is_routine, letter, is_others) AS (
                SELECT tableoid, oid, relnamespace, relowner, false, relkind, (tableoid, oid) IN (TABLE listed) OR relkind = 'S' AND oid IN (
                    SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype IN ('a', 'i') AND (refclassid, refobjid) IN (TABLE listed))
                FROM pg_class
                UNION ALL SELECT tableoid, oid, pronamespace, proowner, true, prokind,
                    (tableoid, oid) IN (TABLE listed) AND hashtextextended(prosrc, 0) NOT IN (SELECT unnest(?::int8[]))
                FROM pg_proc)
            """;

    private static final String BODIES =
            "SELECT hashtextextended(prosrc, 0) FROM pg_proc WHERE oid >= 16384 AND prosrc <> ''";

    /**
     * Other users' relations. Only relations can block a command, because the subscription records which are its own. A
     * routine or type that the source has dropped since the command cannot be distinguished from another user's.
     */
    private static final String RELATIONS = """
            , relations AS (SELECT * FROM objects WHERE is_others AND NOT is_routine AND letter <> 'c')
            """;

    /**
     * The default privileges of each role that owns other users' relations, globally or in those relations' schemas.
     */
    private static final String DEFAULTS = """
            SELECT format('role %s%s', defaclrole::regrole, ' in schema ' || nullif(defaclnamespace, 0)::regnamespace), concat(defaclobjtype, defaclacl)
            FROM pg_default_acl WHERE EXISTS (SELECT FROM relations WHERE owner = defaclrole AND defaclnamespace IN (0, namespace))
            """;

    /** The privileges that PUBLIC and the owners of other users' relations have on those relations' schemas. */
    private static final String SCHEMA_PRIVILEGES = """
            SELECT 'schema ' || n.oid::regnamespace, grantee || privilege_type
            FROM pg_namespace n, aclexplode(coalesce(nspacl, acldefault('n', nspowner)))
            WHERE EXISTS (SELECT FROM relations WHERE namespace = n.oid AND grantee IN (0, owner))
            """;

    /**
     * Other users' relations, and the parts of them that a CASCADE can take. A relation that the command also dropped on
     * the source is not theirs.
     */
    private static final String PARTS = """
            SELECT type || ' ' || identity, part FROM relations, pg_identify_object(catalog, object, 0), LATERAL (
                SELECT 'whole' UNION ALL SELECT 'column ' || attnum FROM pg_attribute WHERE attrelid = object AND NOT attisdropped
                UNION ALL SELECT classid || ' ' || objid FROM pg_depend WHERE refclassid = catalog AND refobjid = object AND deptype = 'a') parts (part)
            WHERE identity <> ALL (?::text[])
            """;

    /** The privileges on other users' relations and routines. */
    private static final String PRIVILEGES = """
            SELECT type || ' ' || identity, concat((SELECT relacl FROM pg_class WHERE NOT is_routine AND oid = object),
                (SELECT proacl FROM pg_proc WHERE is_routine AND oid = object))
            FROM objects, pg_identify_object(catalog, object, 0) WHERE is_others
            """;

    /** The names and owners of the schemas that other users' relations are in. */
    private static final String SCHEMAS = """
            SELECT 'schema ' || oid::regnamespace, nspowner::text FROM pg_namespace WHERE oid IN (SELECT namespace FROM relations)
            """;

    private final PgConnection target;
    private final Supplier<PgConnection> source;
    private final DdlCommand command;

    TargetOnlyObjects(PgConnection target, Supplier<PgConnection> source, DdlCommand command) {
        this.target = target;
        this.source = source;
        this.command = command;
    }

    /** Runs the differ's statements for the command. The caller must roll back if this throws. */
    void guardDefinitions(Runnable work) {
        if (command.is("ALTER SCHEMA")) {
            requireUnchanged(SCHEMAS, false, work);
        } else if (command.is("REVOKE")
                && command.delta()
                        .map(delta -> delta.objects().anyMatch(object -> object.kind() == Kind.SCHEMA))
                        .orElse(true)) {
            requireUnchanged(SCHEMA_PRIVILEGES, false, work);
        } else {
            work.run();
        }
    }

    /** Runs the command's own statement, which reaches whatever its words cover. The caller must roll back if this throws. */
    void guardStatement(SqlText script, Runnable work) {
        if (command.is("ALTER DEFAULT PRIVILEGES")) {
            requireUnchanged(DEFAULTS, true, work);
        } else if (command.is("GRANT", "REVOKE") && script.contains("on", "all")) {
            requireUnchanged(PRIVILEGES, true, work);
        } else if (!command.dropped().isEmpty() && script.contains("cascade")) {
            requireUnchanged(
                    PARTS,
                    false,
                    work,
                    command.dropped().stream().map(DroppedObject::identity).toList());
        } else {
            guardDefinitions(work);
        }
    }

    /**
     * Runs the work, and blocks if the query loses a row as a result.
     *
     * @param blockOnNewRows whether to block on a new row too
     */
    private void requireUnchanged(String query, boolean blockOnNewRows, Runnable work, Object... parameters) {
        Optional<Others> others = readOthers();
        Supplier<Set<Map.Entry<String, String>>> reading = () -> others.map(found -> Set.copyOf(target.query(
                        OBJECTS + RELATIONS + query,
                        row -> Map.entry(row.text(1), row.text(2)),
                        found.asParameters(parameters))))
                .orElse(Set.of());
        Set<Map.Entry<String, String>> before = reading.get();
        work.run();
        Set<Map.Entry<String, String>> after = reading.get();
        List<String> changed = Stream.concat(
                        before.stream().filter(entry -> !after.contains(entry)),
                        after.stream().filter(entry -> blockOnNewRows && !before.contains(entry)))
                .map(Map.Entry::getKey)
                .distinct()
                .sorted()
                .toList();
        if (!changed.isEmpty()) {
            throw command.blocked(
                    "cannot replay " + command.tag() + ", which would also apply to the target's other users",
                    "It reaches objects that did not come from the source, through " + Lists.abbreviate(changed) + ".",
                    "If that is right, run the same statement on the target; it is then retried. Or make the change by hand for the source's objects alone,");
        }
    }

    /** Reads which objects belong to the target's other users. Empty if there are none. */
    private Optional<Others> readOthers() {
        TargetOwnedObjects targetOwned = new TargetOwnedObjects(source.get(), target);
        return targetOwned.oids().isEmpty()
                ? Optional.empty()
                : Optional.of(new Others(
                        targetOwned.catalogs(), targetOwned.oids(), source.get().queryLongs(BODIES)));
    }

    /** The parameters of {@link #OBJECTS}. */
    private record Others(List<Long> catalogs, List<Long> oids, List<Long> sourceBodyHashes) {
        Object[] asParameters(Object... more) {
            return Stream.concat(Stream.of(catalogs, oids, sourceBodyHashes), Stream.of(more))
                    .toArray();
        }
    }
}
