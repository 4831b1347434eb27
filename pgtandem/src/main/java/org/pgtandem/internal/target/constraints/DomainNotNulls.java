package org.pgtandem.internal.target.constraints;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.storage.OwnSchema;

/**
 * Bypasses and restores the NOT NULL of {@linkplain ReplicatedConstraints replicated} domains. All methods need an open
 * transaction.
 *
 * <p>An outer join or an unassigned array element can put a null into a column of such a domain without any check. The
 * NOT NULL has no expression to add an exemption to, and cannot be NOT VALID. So it is bypassed by dropping it. If the
 * rows prevent restoring it, a CHECK constraint replaces it.
 */
final class DomainNotNulls {
    private static final String FROM_BYPASSED = " FROM pgtandem.set_aside WHERE subscription = ? AND kind = 'not null'";

    private final PgConnection target;
    private final String id;

    DomainNotNulls(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** If a replicated domain's NOT NULL caused the failure, drops the NOT NULL and returns the domain's name. */
    Optional<String> bypassCauseOf(DatabaseException failure, String reason) {
        Optional<String> domain = failure.dataType()
                .filter(unused -> failure.hasState("23502"))
                // The error names the column's domain, which may inherit the NOT NULL from one of its base domains.
                .flatMap(name -> target.queryFirst("""
                        WITH RECURSIVE bases AS (SELECT to_regtype(?)::oid AS oid UNION SELECT typbasetype FROM bases JOIN pg_type USING (oid))
                        SELECT domain::text FROM bases JOIN pg_type USING (oid) JOIN pgtandem.carried ON domain = oid
                        WHERE typnotnull AND subscription = ? AND kind = 'not null'
                        """, row -> row.text(1), name, id));
        domain.ifPresent(name -> {
            OwnSchema.withoutEventTriggers(target, "ALTER DOMAIN " + name + " DROP NOT NULL");
            target.update(
                    "UPDATE pgtandem.carried SET reason = ? WHERE subscription = ? AND kind = 'not null' AND domain = ?::regtype",
                    reason,
                    id,
                    name);
        });
        return domain;
    }

    /**
     * Unlists the domains whose NOT NULL a statement has dropped. Call after replaying DDL. The statement's words are
     * needed because dropping a NOT NULL that is already bypassed leaves no trace in the catalog.
     */
    void forgetDropped(List<String> words) {
        if (words.stream()
                .map(word -> word.toLowerCase(Locale.ROOT))
                .toList()
                .containsAll(List.of("domain", "drop", "not", "null"))) {
            target.update(
                    "DELETE FROM pgtandem.carried USING pg_type t WHERE subscription = ? AND kind = 'not null' AND t.oid = domain AND NOT typnotnull AND typname = ANY (?::name[])",
                    id,
                    words);
        }
    }

    /**
     * Returns the scripts that enforce each bypassed NOT NULL again for new values, without scanning any table. They
     * can be repeated.
     */
    List<String> restoreScripts() {
        return target.queryStrings("SELECT pgtandem.not_null_script(domain, false)" + FROM_BYPASSED, id);
    }

    /** Returns the scripts that then make each domain NOT NULL again, each paired with a description of its domain. */
    List<Map.Entry<String, String>> validationScripts() {
        return target.query(
                "SELECT what, pgtandem.not_null_script(domain, true)" + FROM_BYPASSED,
                row -> Map.entry(row.text(1), row.text(2)),
                id);
    }
}
