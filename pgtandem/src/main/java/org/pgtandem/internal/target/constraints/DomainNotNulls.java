package org.pgtandem.internal.target.constraints;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.storage.OwnSchema;

/**
 * The NOT NULL of {@linkplain ReplicatedConstraints carried} domains. An outer join or an array's gap can put a null into such a column
 * without any check. It has no expression to add an exemption to, and cannot be NOT VALID. So to set it aside is to drop it,
 * and where the rows don't allow it back, a CHECK constraint takes its place. All is for an open transaction.
 */
final class DomainNotNulls {
    private static final String ASIDE = " FROM pgtandem.set_aside WHERE subscription = ? AND kind = 'not null'";

    private final PgConnection target;
    private final String id;

    DomainNotNulls(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** Returns the domain, if a carried one's NOT NULL was the cause. */
    Optional<String> setAsideCauseOf(DatabaseException failure, String reason) {
        Optional<String> domain = failure.dataType()
                .filter(unused -> failure.hasState("23502"))
                // The error names the column's domain, which can have it from the domains that it is based on.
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

    /** Call after replaying DDL, whose DROP NOT NULL changes nothing that could be seen. */
    void followDrop(List<String> words) {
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

    /** The scripts that make each bind again without reading a row. They can be repeated. */
    List<String> restorations() {
        return target.queryStrings("SELECT pgtandem.not_null_script(domain, false)" + ASIDE, id);
    }

    /** By what each is about, the scripts that then make it NOT NULL again. */
    List<Map.Entry<String, String>> validations() {
        return target.query(
                "SELECT what, pgtandem.not_null_script(domain, true)" + ASIDE,
                row -> Map.entry(row.text(1), row.text(2)),
                id);
    }
}
