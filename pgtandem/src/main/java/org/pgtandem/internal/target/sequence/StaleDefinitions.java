package org.pgtandem.internal.target.sequence;

import java.util.Collection;
import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;

/**
 * Updates the options of sequences that the target had before they were replicated. No DDL is replayed for a sequence
 * while only unselected tables use it, so the target's copy may be stale when a replicated table starts to use it.
 */
public final class StaleDefinitions {
    private static final String OPTIONS = """
            format('AS %s INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %s', seqtypid::regtype, seqincrement,
                seqmin, seqmax, seqstart, seqcache, CASE WHEN seqcycle THEN 'CYCLE' ELSE 'NO CYCLE' END)""";

    /**
     * Selects the target's sequences that may be updated. It omits a sequence that a column owns, which is part of a
     * table that the user may have created. It also omits one that another subscription replicates, because that
     * subscription replays its DDL and may be at another position.
     */
    private static final String ON_TARGET = "SELECT source_oid, target::text, " + OPTIONS + """
             FROM pgtandem.relations JOIN pg_sequence ON seqrelid = target
            WHERE subscription = ? AND source_oid = ANY (?::oid[]) AND NOT EXISTS (
                SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = seqrelid AND deptype IN ('a', 'i'))
            AND target NOT IN (SELECT target FROM pgtandem.relations WHERE subscription <> ? AND target IS NOT NULL)
            """;

    private record Copy(long sourceOid, String name, String options) {}

    private StaleDefinitions() {}

    /**
     * Gives the target's sequences the source's options. Call inside a transaction, with the source OIDs of the
     * relations that have just been added to the stored list.
     */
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
            // The stale value may be outside the new bounds, and then needs a RESTART. The source's value is set later.
            if (!options.equals(copy.options()) && !target.tryInSavepoint(script, "22")) {
                target.execute(script + " RESTART");
            }
        }
    }
}
