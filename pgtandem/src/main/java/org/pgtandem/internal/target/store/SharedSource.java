package org.pgtandem.internal.target.store;

import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;

/**
 * For a reverse subscription, records what other users were already using on its source when a cutover made that
 * database the primary. The cutover left those things unchanged. They do not belong to the application, so they must
 * not be replicated to the old primary.
 *
 * @param database whether the database had other users
 * @param server whether the database's server had other users
 */
public record SharedSource(boolean database, boolean server, Set<String> roles) {
    public static final SharedSource NOTHING = new SharedSource(false, false, Set.of());

    public static SharedSource read(PgConnection target, String subscription) {
        return target.queryFirst(
                        "SELECT shared_database, shared_server, shared_roles FROM pgtandem.subscription WHERE id = ?",
                        row -> new SharedSource(row.flag(1), row.flag(2), Set.copyOf(row.textArray(3))),
                        subscription)
                .orElse(NOTHING);
    }

    public void save(PgConnection target, String subscription) {
        target.update(
                "UPDATE pgtandem.subscription SET shared_database = ?, shared_server = ?, shared_roles = ? WHERE id = ?",
                database,
                server,
                roles,
                subscription);
    }
}
