package org.pgtandem.schema;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.catalog.Relation;
import org.pgtandem.catalog.Selection;
import org.pgtandem.connect.Database;

/**
 * Notices changes to the source's schema where no trigger records them.
 *
 * <p>The two schemas are never quite alike: things are left out, and users add their own to the target. So only those
 * objects are compared that have changed on the source since they were last known to be right.
 */
public final class SchemaDrift {
    private static final String OBJECTS = """
            WITH relations AS (
                SELECT c.* FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND
            """ + Relation.IS_USERS + """
            ), objects (catalog, oid, part, definition) AS (
                SELECT 'pg_class'::regclass, oid, 0, concat(relkind, relrowsecurity, CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(oid) END,
                    (SELECT concat_ws(' ', seqincrement, seqmin, seqmax, seqcycle) FROM pg_sequence WHERE seqrelid = r.oid)) FROM relations r
                UNION ALL SELECT 'pg_class'::regclass, attrelid, attnum, concat(format_type(atttypid, atttypmod), attnotnull, attidentity, pg_get_expr(adbin, adrelid))
                FROM relations r JOIN pg_attribute ON attrelid = r.oid LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
                WHERE relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped
                UNION ALL SELECT 'pg_class'::regclass, indexrelid, 0, pg_get_indexdef(indexrelid) FROM pg_index JOIN relations ON oid = indrelid WHERE indisvalid
                UNION ALL SELECT c.tableoid, c.oid, 0, pg_get_constraintdef(c.oid) FROM pg_constraint c
                WHERE contype <> 'n' AND conparentid = 0 AND (conrelid IN (SELECT oid FROM relations) OR contypid >= 16384)
                UNION ALL SELECT t.tableoid, t.oid, 0, pg_get_triggerdef(t.oid) FROM pg_trigger t JOIN relations r ON r.oid = tgrelid WHERE NOT tgisinternal AND tgparentid = 0
                UNION ALL SELECT tableoid, oid, 0, concat(polcmd, pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)) FROM pg_policy
                UNION ALL SELECT tableoid, oid, 0, concat(prosrc, prorettype::regtype, provolatile, prosecdef) FROM pg_proc WHERE oid >= 16384 AND prolang <> 12
                UNION ALL SELECT tableoid, oid, 0, concat(typbasetype::regtype, ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder))
                FROM pg_type t WHERE oid >= 16384 AND typtype IN ('d', 'e', 'r')
                UNION ALL SELECT tableoid, oid, 0, '' FROM pg_extension)
            SELECT catalog::oid, oid, concat(type, ' ', identity), md5(coalesce(definition, '')) FROM objects, pg_identify_object(catalog, oid, part)
            WHERE coalesce(schema, '') !~ '^(pg_temp|pgtandem$)' AND identity IS NOT NULL
                AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = oid AND deptype = 'e')
            """;

    private record Found(ObjectAddress address, String identity, String hash) {}

    private final Database source;
    private final Database target;
    private final String id;

    public SchemaDrift(Database source, Database target, String id) {
        this.source = source;
        this.target = target;
        this.id = id;
    }

    /** Takes the source's schema, as this connection's open transaction sees it, for right. */
    public void acceptAll(Selection.Chosen chosen) {
        save(carried(read(source), chosen));
    }

    /** Describes each change that the target lacks. Those that it has are not looked at again. */
    public List<String> differences(Selection.Chosen chosen) {
        List<Found> all = readBriefly(source);
        Map<String, String> now = carried(all, chosen);
        Map<String, String> accepted = target
                .query(
                        "SELECT identity, hash FROM pgtandem.objects WHERE subscription = ?",
                        row -> Map.entry(row.text(1), row.text(2)),
                        id)
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
        if (now.equals(accepted)) {
            return List.of();
        }
        all.stream()
                .map(Found::identity)
                .filter(identity -> !now.containsKey(identity))
                .forEach(accepted::remove);
        Map<String, String> onTarget = hashes(readBriefly(target).stream());
        List<String> differences = Stream.concat(now.keySet().stream(), accepted.keySet().stream())
                .distinct()
                .filter(identity -> !Objects.equals(now.get(identity), accepted.get(identity))
                        && !Objects.equals(now.get(identity), onTarget.get(identity)))
                .map(identity -> identity
                        + (!now.containsKey(identity)
                                ? " was dropped"
                                : accepted.containsKey(identity) ? " has changed" : " is new"))
                .sorted()
                .toList();
        if (differences.isEmpty()) {
            target.inTransaction(() -> save(now));
        }
        return differences;
    }

    /** Takes the source's schema as it is now for right. */
    public void acceptPresent(Selection.Chosen chosen) {
        Map<String, String> now = carried(readBriefly(source), chosen);
        target.inTransaction(() -> save(now));
    }

    private Map<String, String> carried(List<Found> objects, Selection.Chosen chosen) {
        Set<ObjectAddress> leftOut = LeftOut.of(source, chosen).objects();
        return hashes(objects.stream().filter(object -> !leftOut.contains(object.address())));
    }

    private void save(Map<String, String> hashes) {
        target.update("DELETE FROM pgtandem.objects WHERE subscription = ?", id);
        target.update(
                "INSERT INTO pgtandem.objects SELECT ?, * FROM unnest(?::text[], ?::text[])",
                id,
                hashes.keySet(),
                hashes.values());
    }

    /** Definitions are read under locks, which must not be held while waiting for another. */
    private static List<Found> readBriefly(Database database) {
        List<Found> found = new ArrayList<>();
        database.tentatively(() -> found.addAll(read(database)));
        return found;
    }

    private static List<Found> read(Database database) {
        return database.query(
                OBJECTS, row -> new Found(new ObjectAddress(row.number(1), row.number(2)), row.text(3), row.text(4)));
    }

    private static Map<String, String> hashes(Stream<Found> objects) {
        return objects.collect(Collectors.toMap(Found::identity, Found::hash, (first, second) -> first));
    }
}
