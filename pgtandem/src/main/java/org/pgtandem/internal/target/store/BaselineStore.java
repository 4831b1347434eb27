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

/** The source's objects as they were when the target was last known to be right, by identity. */
public final class BaselineStore {
    /** @param properties of the object and its parts, under keys of the caller's choosing */
    public record Accepted(String version, Map<String, String> properties) {}

    /** Stands among the objects from a skipped statement until the next comparison. Its keys are the statement's names. */
    public static final String SKIP = "skip";

    /** Stands among them from a gap in the stream until the whole schema has been compared. */
    public static final String GAP = "gap";

    /** In place of a version, for an object that a way back leaves to the new primary's other users. */
    public static final String OTHERS_OWN = "others";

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

    public Set<String> othersOwn() {
        return Set.copyOf(target.queryStrings(
                "SELECT identity FROM pgtandem.objects WHERE subscription = ? AND version = ?", id, OTHERS_OWN));
    }

    /** Has an entry for each of the objects, which is empty for an unknown one. */
    public Map<String, Map<String, String>> properties(Collection<String> identities) {
        Map<String, Map<String, String>> all = new HashMap<>();
        identities.forEach(identity -> all.put(identity, new HashMap<>()));
        target.query(
                        "SELECT ARRAY[identity, key, value] FROM pgtandem.objects, jsonb_each_text(properties) WHERE subscription = ? AND identity = ANY (?::text[])",
                        row -> row.texts(1),
                        id,
                        identities)
                .forEach(row -> requireNonNull(all.get(row.get(0))).put(row.get(1), row.get(2)));
        return all;
    }

    /** @param names those in the statement, which tell what differs because it was skipped */
    public void noteSkip(Set<String> names) {
        target.update("""
                INSERT INTO pgtandem.objects AS old (subscription, identity, version, properties) VALUES (?, ?, '', jsonb_object(?::text[], ?::text[]))
                ON CONFLICT (subscription, identity) DO UPDATE SET properties = old.properties || excluded.properties
                """, id, SKIP, names, names);
    }

    public Set<String> skippedNames() {
        return requireNonNull(properties(List.of(SKIP)).get(SKIP)).keySet();
    }

    /** Call once the names have been used. A statement that was skipped meanwhile may keep its own. */
    public void forgetSkip(Set<String> names) {
        target.update(
                "UPDATE pgtandem.objects SET properties = properties - ?::text[] WHERE subscription = ? AND identity = ?",
                names,
                id,
                SKIP);
    }

    public void noteGap() {
        note(GAP);
    }

    /** For a table that the source has had, perhaps only since the last comparison. */
    public void noteTable(TableName name) {
        note(target.queryString("SELECT format('table %I.%I', ?::text, ?::text)", name.schema(), name.name()));
    }

    public void save(Map<String, Accepted> objects) {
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
                objects.values().stream().map(Accepted::version).toList(),
                identities,
                keys,
                values);
    }

    public void forget(Collection<String> identities) {
        target.update(
                "DELETE FROM pgtandem.objects WHERE subscription = ? AND identity = ANY (?::text[])", id, identities);
    }

    private void note(String identity) {
        target.update(
                "INSERT INTO pgtandem.objects (subscription, identity, version) VALUES (?, ?, '') ON CONFLICT DO NOTHING",
                id,
                identity);
    }
}
