package org.pgtandem.internal.target.store;

import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;

/** Makes sure that a DDL statement is replayed only once when several subscriptions have the same source and target. */
public final class ReplayedStore {
    private static final String FROM_SAME_SOURCE = """
            FROM pgtandem.subscription own JOIN pgtandem.subscription sibling USING (source_system, source_database)
            JOIN pgtandem.position ON subscription = sibling.id WHERE own.id = ? AND sibling.ddl = 'CAPTURED'
            """;

    private final PgConnection target;
    private final String id;

    ReplayedStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** Whether another subscription replays the same source's DDL on this target. */
    public boolean isShared() {
        return target.queryBoolean("SELECT count(*) > 1 " + FROM_SAME_SOURCE, id);
    }

    /**
     * Records that this subscription replays a statement, or returns false if another subscription has replayed it. If
     * another subscription is replaying it now, this waits for that transaction to end.
     */
    public boolean tryRecord(Lsn commit, String key, String script) {
        if (!isShared()) {
            return true;
        }
        String source = target.queryString(
                "SELECT source_system || '/' || source_database FROM pgtandem.subscription WHERE id = ?", id);
        target.update(
                "DELETE FROM pgtandem.replayed WHERE ctid IN (SELECT ctid FROM pgtandem.replayed WHERE source = ? AND commit < (SELECT min(lsn) "
                        + FROM_SAME_SOURCE + ") FOR UPDATE SKIP LOCKED)",
                source,
                id);
        return target.update(
                        "INSERT INTO pgtandem.replayed VALUES (?, ?::pg_lsn, md5(? || ?)) ON CONFLICT DO NOTHING",
                        source,
                        commit.toString(),
                        key,
                        script)
                == 1;
    }
}
