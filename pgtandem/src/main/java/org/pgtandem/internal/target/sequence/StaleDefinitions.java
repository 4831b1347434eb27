package org.pgtandem.internal.target.sequence;

import java.util.Collection;
import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;

/**
 * Brings up to date the definitions of sequences that the target had before they were followed. No DDL is replayed on a
 * sequence while only unselected tables draw from it, so its copy may be stale when a replicated table begins to.
 */
public final class StaleDefinitions {
    private static final String OPTIONS = """
            format('AS %s INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %s', seqtypid::regtype, seqincrement,
                seqmin, seqmax, seqstart, seqcache, CASE WHEN seqcycle THEN 'CYCLE' ELSE 'NO CYCLE' END)""";

    /**
     * A column's own sequence is part of a table that the user may have made. One that another subscription follows gets
     * its DDL from that one, which may be at another point of the stream.
     */
    private static final String ON_TARGET = "SELECT source_oid, target::text, " + OPTIONS + """
             FROM pgtandem.relations JOIN pg_sequence ON seqrelid = target
            WHERE subscription = ? AND source_oid = ANY (?::oid[]) AND NOT EXISTS (
                SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = seqrelid AND deptype IN ('a', 'i'))
            AND target NOT IN (SELECT target FROM pgtandem.relations WHERE subscription <> ? AND target IS NOT NULL)
            """;

    private record Copy(long sourceOid, String name, String options) {}

    private StaleDefinitions() {}

    /** Call inside a transaction, with the source OIDs of relations that have just been listed. */
    public static void updateDefinitions(
            PgConnection source, PgConnection target, StoredSubscription subscription, Collection<Long> listed) {
        SubscriptionSettings settings = subscription.settings();
        if (listed.isEmpty() || settings.noSchema() || settings.onlySequences() || settings.ddl() == DdlMode.OFF) {
            return;
        }
        Map<Long, String> originals = source
                .query(
                        "SELECT seqrelid, " + OPTIONS + " FROM pg_sequence WHERE seqrelid = ANY (?::oid[])",
                        row -> Map.entry(row.number(1), row.text(2)),
                        listed)
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
        for (Copy copy : target.query(
                ON_TARGET,
                row -> new Copy(row.number(1), row.text(2), row.text(3)),
                subscription.id(),
                listed,
                subscription.id())) {
            String options = originals.getOrDefault(copy.sourceOid(), copy.options());
            String script = "ALTER SEQUENCE " + copy.name() + " " + options;
            // Its stale value may lie outside the new bounds. The source's follows.
            if (!options.equals(copy.options()) && !target.tryInSavepoint(script, "22")) {
                target.execute(script + " RESTART");
            }
        }
    }
}
