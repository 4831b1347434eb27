package org.pgtandem.internal.target.ddl;

import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.DroppedObject;
import org.pgtandem.internal.target.globals.TargetOwnedObjects;
import org.pgtandem.internal.util.Lists;

/**
 * Protects the tables and privileges of the target's other users from a replayed command. A GRANT or REVOKE on all of a
 * schema's objects is narrowed to the objects that came from the source. Changes to default privileges, to a schema or
 * its privileges, and a DROP ... CASCADE cannot be narrowed, so they block if they affect other users.
 */
final class TargetOnlyObjects {
    /**
     * For each form of ON ALL ... IN SCHEMA, the keyword to use with a list of names, and the values of relkind or
     * prokind that the form covers.
     */
    private enum Kind {
        TABLES("TABLE", "rpvmf"),
        SEQUENCES("SEQUENCE", "S"),
        FUNCTIONS("ROUTINE", "faw"),
        PROCEDURES("ROUTINE", "p"),
        ROUTINES("ROUTINE", "fawp");

        final String keyword;
        final String kindCodes;

        Kind(String keyword, String kindCodes) {
            this.keyword = keyword;
            this.kindCodes = kindCodes;
        }
    }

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

    private static final String IN_SCHEMAS = """
            SELECT identity, is_others FROM objects JOIN pg_namespace n ON n.oid = namespace, pg_identify_object(catalog, object, 0)
            WHERE nspname = ANY (?::name[]) AND is_routine = ? AND strpos(?, letter::text) > 0 ORDER BY object
            """;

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

    /**
     * Replays the script, narrowed if necessary, and blocks if it affects other users. The caller must roll back if
     * this throws.
     *
     * @param replay runs the script, or its narrowed form
     */
    void guard(SqlText script, Consumer<SqlText> replay) {
        if (command.is("ALTER DEFAULT PRIVILEGES")) {
            requireUnchanged(DEFAULTS, true, () -> replay.accept(script));
        } else if (command.is("REVOKE") && script.contains("on", "schema")) {
            requireUnchanged(SCHEMA_PRIVILEGES, false, () -> replay.accept(script));
        } else if (command.is("ALTER SCHEMA")) {
            requireUnchanged(SCHEMAS, false, () -> replay.accept(script));
        } else if (command.is("GRANT", "REVOKE") && script.contains("on", "all")) {
            narrowed(script).ifPresent(replay);
        } else if (!command.dropped().isEmpty() && script.contains("cascade")) {
            List<String> dropped =
                    command.dropped().stream().map(DroppedObject::identity).toList();
            requireUnchanged(PARTS, false, () -> replay.accept(script), dropped);
        } else {
            replay.accept(script);
        }
    }

    /**
     * Narrows ON ALL ... IN SCHEMA to the objects that came from the source. Empty if the schemas have only other
     * users' objects of that kind.
     */
    private Optional<SqlText> narrowed(SqlText statement) {
        Optional<Others> others = readOthers();
        if (others.isEmpty()) {
            return Optional.of(statement);
        }
        int all = statement.find("on", "all") + 1;
        Kind kind = Stream.of(Kind.values())
                .filter(each -> statement.hasAt(all + 1, each.name().toLowerCase(Locale.ROOT)))
                .findFirst()
                .orElseThrow();
        Set<String> schemas = new HashSet<>();
        int end = all + 3;
        do {
            schemas.addAll(statement.nameAt(end + 1));
            end += 2;
        } while (statement.hasAt(end, ","));
        List<Map.Entry<String, Boolean>> objects = target.query(
                OBJECTS + IN_SCHEMAS,
                row -> Map.entry(row.text(1), row.flag(2)),
                others.get().asParameters(schemas, kind.keyword.equals("ROUTINE"), kind.kindCodes));
        List<String> ours = objects.stream()
                .filter(object -> !object.getValue())
                .map(Map.Entry::getKey)
                .toList();
        if (ours.size() == objects.size()) {
            return Optional.of(statement);
        }
        return ours.isEmpty()
                ? Optional.empty()
                : Optional.of(statement.replacing(all, end, kind.keyword + " " + String.join(", ", ours)));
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
