package org.pgtandem.internal.target.store;

import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;

/**
 * Stores the names of the source's roles by OID, as they were when the target last matched them, so that a renamed role
 * can be recognized.
 */
public final class RoleStore {
    private final PgConnection target;
    private final String id;

    RoleStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /**
     * Returns the roles that were renamed on the source but not on the target, as a map from new name to old name. It
     * also stores the current names of all other roles.
     */
    public Map<String, String> renamedOn(PgConnection source) {
        List<Map.Entry<Long, String>> roles = source.query(
                "SELECT oid, rolname FROM pg_roles WHERE oid >= 16384", row -> Map.entry(row.number(1), row.text(2)));
        return target
                .query(
                        """
                WITH now AS (SELECT * FROM unnest(?::oid[], ?::text[]) AS now (source_oid, name)),
                renamed AS (
                    SELECT source_oid, now.name, before.name AS old_name FROM now JOIN pgtandem.roles before USING (source_oid)
                    WHERE subscription = ? AND before.name IN (SELECT rolname FROM pg_roles) AND now.name NOT IN (SELECT rolname FROM pg_roles)),
                saved AS (
                    INSERT INTO pgtandem.roles SELECT ?, * FROM (TABLE now EXCEPT SELECT source_oid, name FROM pgtandem.roles WHERE subscription = ?) changed
                    WHERE source_oid NOT IN (SELECT source_oid FROM renamed)
                    ON CONFLICT (subscription, source_oid) DO UPDATE SET name = excluded.name)
                SELECT name, old_name FROM renamed
                """,
                        row -> Map.entry(row.text(1), row.text(2)),
                        roles.stream().map(Map.Entry::getKey).toList(),
                        roles.stream().map(Map.Entry::getValue).toList(),
                        id,
                        id,
                        id)
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }
}
