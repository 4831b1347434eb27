package org.pgtandem.internal.target.store;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.TableName;

/**
 * Stores the baseline: the source's schema objects as they were when the target was last known to match them. The
 * auditor compares the source with the baseline to find what has changed. Each object is stored under its identity,
 * such as {@code table public.t}.
 */
public final class BaselineStore {
    /**
     * An object's entry in the baseline.
     *
     * @param properties the properties of the object and its parts, under names that the caller chooses
     */
    public record Entry(String version, Map<String, String> properties) {}

    /**
     * The identity of a special entry which records that a DDL statement was skipped. Its property names are the names
     * that occur in the statement, and they remain until the next comparison.
     */
    public static final String SKIP = "skip";

    /**
     * The identity of a special entry which records a gap in the stream. The entry remains until the whole schema has
     * been compared.
     */
    public static final String GAP = "gap";

    /**
     * The version stored for an object that a reverse subscription ignores, because the object belongs to other users
     * of the new primary.
     */
    public static final String OF_OTHER_USERS = "others";

    private final PgConnection target;
    private final String id;

    BaselineStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    public Map<String, String> versions() {
        Map<String, String> all = new HashMap<>();
        target.query(
                        "SELECT identity, version FROM pgtandem.objects WHERE subscription = ?",
                        row -> Map.entry(row.text(1), row.text(2)),
                        id)
                .forEach(entry -> all.put(entry.getKey(), entry.getValue()));
        return all;
    }

    public Set<String> objectsOfOtherUsers() {
        return Set.copyOf(target.queryStrings(
                "SELECT identity FROM pgtandem.objects WHERE subscription = ? AND version = ?", id, OF_OTHER_USERS));
    }

    /** Returns the stored properties of each object, by identity. An unknown object gets an empty map. */
    public Map<String, Map<String, String>> properties(Collection<String> identities) {
        Map<String, Map<String, String>> all = new HashMap<>();
        identities.forEach(identity -> all.put(identity, new HashMap<>()));
        target.query(
                        "SELECT ARRAY[identity, key, value] FROM pgtandem.objects, jsonb_each_text(properties) WHERE subscription = ? AND identity = ANY (?::text[])",
                        row -> row.textArray(1),
                        id,
                        identities)
                .forEach(row -> requireNonNull(all.get(row.get(0))).put(row.get(1), row.get(2)));
        return all;
    }

    /**
     * Records that a DDL statement was skipped.
     *
     * @param names the names that occur in the statement, by which the comparison recognizes the differences that the
     *     skip caused
     */
    public void recordSkip(Set<String> names) {
        target.update("""
                INSERT INTO pgtandem.objects AS old (subscription, identity, version, properties) VALUES (?, ?, '', jsonb_object(?::text[], ?::text[]))
                ON CONFLICT (subscription, identity) DO UPDATE SET properties = old.properties || excluded.properties
                """, id, SKIP, names, names);
    }

    public Set<String> skippedNames() {
        return requireNonNull(properties(List.of(SKIP)).get(SKIP)).keySet();
    }

    /**
     * Removes these names of skipped statements, once a comparison has used them. Other names remain, because another
     * statement may have been skipped in the meantime.
     */
    public void forgetSkip(Set<String> names) {
        target.update(
                "UPDATE pgtandem.objects SET properties = properties - ?::text[] WHERE subscription = ? AND identity = ?",
                names,
                id,
                SKIP);
    }

    public void recordGap() {
        insertIfAbsent(GAP);
    }

    /**
     * Records that the source has had this table, so that the next comparison examines it. The baseline may lack the
     * table if it was created after the last comparison.
     */
    public void recordTable(TableName name) {
        insertIfAbsent(
                target.queryString("SELECT format('table %I.%I', ?::text, ?::text)", name.schema(), name.name()));
    }

    public void save(Map<String, Entry> objects) {
        List<String> identities = new ArrayList<>();
        List<String> keys = new ArrayList<>();
        List<String> values = new ArrayList<>();
        objects.forEach((identity, object) -> object.properties().forEach((key, value) -> {
            identities.add(identity);
            keys.add(key);
            values.add(value);
        }));
        target.update(
                """
                INSERT INTO pgtandem.objects (subscription, identity, version, properties)
                SELECT ?, identity, version, coalesce(properties, '{}') FROM unnest(?::text[], ?::text[]) objects (identity, version) LEFT JOIN (
                    SELECT identity, jsonb_object_agg(key, value) AS properties
                    FROM unnest(?::text[], ?::text[], ?::text[]) listed (identity, key, value) GROUP BY 1) grouped USING (identity)
                ON CONFLICT (subscription, identity) DO UPDATE SET version = excluded.version, properties = excluded.properties
                """,
                id,
                objects.keySet(),
                objects.values().stream().map(Entry::version).toList(),
                identities,
                keys,
                values);
    }

    public void forget(Collection<String> identities) {
        target.update(
                "DELETE FROM pgtandem.objects WHERE subscription = ? AND identity = ANY (?::text[])", id, identities);
    }

    private void insertIfAbsent(String identity) {
        target.update(
                "INSERT INTO pgtandem.objects (subscription, identity, version) VALUES (?, ?, '') ON CONFLICT DO NOTHING",
                id,
                identity);
    }
}
