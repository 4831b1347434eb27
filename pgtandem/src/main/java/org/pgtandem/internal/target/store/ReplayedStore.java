package org.pgtandem.internal.target.store;

import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;

/** Lets subscriptions that share both databases run a statement only once between them. */
public final class ReplayedStore {
    private static final String SIBLINGS = """
            FROM pgtandem.subscription own JOIN pgtandem.subscription sibling USING (source_system, source_database)
            JOIN pgtandem.position ON subscription = sibling.id WHERE own.id = ? AND sibling.ddl = 'CAPTURED'
            """;

    private final PgConnection target;
    private final String id;

    ReplayedStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** False if another subscription has run it. Waits for one that is running it. */
    public boolean claim(Lsn commit, String key, String script) {
        if (!target.queryBoolean("SELECT count(*) > 1 " + SIBLINGS, id)) {
            return true;
        }
        String source = target.queryString(
                "SELECT source_system || '/' || source_database FROM pgtandem.subscription WHERE id = ?", id);
        target.update(
                "DELETE FROM pgtandem.replayed WHERE ctid IN (SELECT ctid FROM pgtandem.replayed WHERE source = ? AND commit < (SELECT min(lsn) "
                        + SIBLINGS + ") FOR UPDATE SKIP LOCKED)",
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
