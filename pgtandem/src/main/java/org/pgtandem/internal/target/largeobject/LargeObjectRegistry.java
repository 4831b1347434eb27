package org.pgtandem.internal.target.largeobject;

import java.util.Collection;
import java.util.List;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;

/**
 * Records which of the target's large objects are copies from one source. An entry commits together with its object.
 * Entries are stored by source and not by subscription, since two subscriptions from the same source copy the same
 * objects.
 */
final class LargeObjectRegistry {
    private final PgConnection target;
    private final String source;

    LargeObjectRegistry(PgConnection target, DatabaseIdentity source) {
        this.target = target;
        this.source = source.key();
    }

    List<Long> oidsAfter(long oid) {
        return target.queryLongs(
                "SELECT object FROM pgtandem.large_objects WHERE object > ?::oid AND source = ? ORDER BY object LIMIT "
                        + LargeObjectDigests.BATCH_SIZE,
                oid,
                source);
    }

    Set<Long> among(Collection<Long> oids) {
        return Set.copyOf(target.queryLongs(
                "SELECT object FROM pgtandem.large_objects WHERE object = ANY (?::oid[]) AND source = ?",
                oids,
                source));
    }

    /** Registers those of the objects that the target has. */
    void add(Collection<Long> oids) {
        target.update("""
                INSERT INTO pgtandem.large_objects SELECT oid, ? FROM pg_largeobject_metadata WHERE oid = ANY (?::oid[])
                ON CONFLICT (object) DO UPDATE SET source = excluded.source
                """, source, oids);
    }

    void remove(Collection<Long> oids) {
        target.update("DELETE FROM pgtandem.large_objects WHERE object = ANY (?::oid[])", oids);
    }

    /** Replaces all entries, of any source, with one for every object that the target has. */
    void addAll() {
        target.update("DELETE FROM pgtandem.large_objects");
        target.update("INSERT INTO pgtandem.large_objects SELECT oid, ? FROM pg_largeobject_metadata", source);
    }
}
