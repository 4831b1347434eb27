package org.pgtandem.internal.subscription.cutover;

import java.util.Collections;
import java.util.List;
import java.util.Set;
import org.pgtandem.internal.check.CheckFindings;
import org.pgtandem.internal.check.FenceChecks;
import org.pgtandem.internal.fence.ApplicationSessions;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Sequences;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.target.largeobject.LargeObjectMirror;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.CutoverOptions;

/**
 * Reports what a cutover's fence would close, what it would leave open, and which writers it would not stop. It changes
 * nothing.
 */
final class FencePlan {
    private static final String PREPARED = """
            SELECT quote_literal(gid) FROM pg_prepared_xacts
            WHERE database = current_database() AND (prepared < now() - interval '30 s') = ? AND (? OR transaction::text = ANY (?))
            """;

    /**
     * Finds enabled built-in subscriptions that write to the fenced tables. It joins by name, because on PostgreSQL 13
     * only a superuser may read pg_subscription.oid.
     */
    private static final String SUBSCRIPTIONS = """
            SELECT quote_ident(subname) FROM pg_subscription s JOIN pg_database d ON d.oid = subdbid
            WHERE subenabled AND datname = current_database()
                AND (? OR EXISTS (SELECT FROM pg_subscription_rel JOIN pg_stat_subscription v ON subid = srsubid WHERE v.subname = s.subname AND srrelid IN (
                    SELECT coalesce(relid, member) FROM unnest(?::oid[]) member LEFT JOIN pg_partition_ancestors(member) ON true)))
            """;

    private final CutoverSides sides;
    private final PgConnection source;
    private final boolean wholeSource;
    private final boolean wholeTarget;
    private final List<StoredTable> tables;
    private final CheckFindings findings;

    FencePlan(CutoverSides sides, FenceScopes scopes, List<StoredTable> tables, CheckFindings findings) {
        this.sides = sides;
        this.source = sides.source();
        this.wholeSource = scopes.source() == CutoverOptions.Fence.DATABASE;
        this.wholeTarget = scopes.target() == CutoverOptions.Fence.DATABASE;
        this.tables = tables;
        this.findings = findings;
    }

    void check() {
        checkOtherWriters();
        checkOtherSubscriptions();
        checkPreparedTransactions();
        Selection.Chosen chosen = sides.settings()
                .selection()
                .chooseExactly(new Relations(source), sides.state().members().withParents(oids()));
        new FenceChecks(findings, source, sides.target()).checkForCutover(chosen, wholeSource, wholeTarget);
        warnOfUnreplicatedRelations(chosen);
        warnOfOtherFencesOnTarget();
        if (!wholeSource) {
            warnOfSharedObjects();
        }
    }

    void planTriggers() {
        findings.plan(
                wholeSource
                        ? "source: give each table a trigger named pgtandem_fence, which does nothing yet"
                        : "source: give the selected tables triggers named pgtandem_fence_*, which do nothing yet; each waits for the transactions that have written to its table");
        if (!wholeTarget) {
            findings.plan(
                    "target: give the replicated tables triggers named pgtandem_fence_*, which refuse writes until the target opens; the rest of that database stays open");
        }
    }

    void planPause() {
        if (wholeSource) {
            new ApplicationSessions(source)
                    .describe()
                    .forEach(session -> findings.plan("source: end the connection of " + session));
            return;
        }
        for (StoredTable table : tables) {
            String filter = table.mapping().filter().condition();
            findings.plan("source: close "
                    + (filter.isEmpty()
                            ? "table " + table.name()
                            : "the rows of " + table.name() + " where " + filter));
        }
        findings.plan("source: wait for the transactions that have changed those, and end no connection");
    }

    /**
     * Reports subscriptions that write into the source. The fence lets pgtandem's own replication through, and rows
     * that arrived that way after the drain would be lost.
     */
    private void checkOtherWriters() {
        SubscriptionStore store = new SubscriptionStore(source);
        Set<TableName> names = Set.copyOf(names());
        List<String> ours = store.activeNames().stream()
                .filter(name -> wholeSource
                        || store.require(name).state(source).tables().all().stream()
                                .anyMatch(table ->
                                        names.contains(table.targetName().toTableName())))
                .toList();
        if (!ours.isEmpty()) {
            findings.obstacle(
                    "the source is itself the target of these subscriptions: " + Lists.abbreviate(ours),
                    "The fence does not stop them.",
                    "Cut them over or drop them first.");
        }
        List<String> builtIn = source.queryStrings(SUBSCRIPTIONS, wholeSource, oids());
        if (!builtIn.isEmpty()) {
            findings.obstacle(
                    "the source has enabled subscriptions: " + Lists.abbreviate(builtIn),
                    wholeSource ? "The fence does not stop them." : "The fence would make them fail.",
                    "Stop them with ALTER SUBSCRIPTION ... DISABLE.");
        }
    }

    /**
     * Reports other subscriptions between the same two databases, since a cutover drains and ends only its own. If only
     * a selection is fenced, a subscription that shares no sequence with ours may keep running.
     */
    private void checkOtherSubscriptions() {
        SubscriptionStore store = new SubscriptionStore(sides.target());
        List<String> others = store.activeNames().stream()
                .flatMap(name -> store.find(name).stream())
                .filter(other -> !other.id().equals(sides.id())
                        && other.source().equals(sides.subscription().source()))
                .filter(other -> wholeSource
                        || other.settings().onlySequences()
                        || !Collections.disjoint(sequencesOf(other.id()), sequencesOf(sides.id())))
                .map(StoredSubscription::name)
                .toList();
        if (!others.isEmpty()) {
            findings.obstacle(
                    "other subscriptions run between the same databases: " + Lists.abbreviate(others),
                    "They would not be drained, and would set the new primary's sequences back.",
                    "Drop them. `pgtandem add --replace` brings their tables into this one.");
        }
    }

    private void checkPreparedTransactions() {
        List<String> writers = wholeSource ? List.of() : new ApplicationSessions(source).preparedWritersOf(names());
        List<String> oldPrepared = source.queryStrings(PREPARED, true, wholeSource, writers);
        if (!oldPrepared.isEmpty()) {
            findings.obstacle(
                    "the source has old prepared transactions: " + Lists.abbreviate(oldPrepared),
                    "One that committed after the cutover would be lost.",
                    "End them with COMMIT PREPARED or ROLLBACK PREPARED.");
        }
        findings.warnOf(
                source.queryStrings(PREPARED, false, wholeSource, writers),
                (wholeSource ? "the pause" : "the preparation")
                        + " will last until these prepared transactions on the source have ended",
                null,
                null);
    }

    private void warnOfUnreplicatedRelations(Selection.Chosen chosen) {
        List<TableName> unreplicated = chosen.leftOut().stream()
                .filter(Relation::isLeafTable)
                .map(Relation::name)
                .toList();
        if (wholeSource && !unreplicated.isEmpty()) {
            findings.warning(
                    "these tables are not replicated, and stay behind: " + Lists.abbreviate(unreplicated),
                    "The fence closes the whole database.",
                    "To leave them open, use --fence selection.");
        }
        findings.warnOf(
                Sequences.untracked(source, chosen).stream().map(Relation::name).toList(),
                "tables that stay behind own these sequences, so they are not followed",
                "The target has an old copy of each, or none.",
                "If a program draws from one for other tables, follow it with `pgtandem run --only-sequences --name NAME --table SEQUENCE`.");
    }

    private void warnOfOtherFencesOnTarget() {
        String origin = sides.subscription().source().key();
        findings.warnOf(
                new Fence(sides.target())
                        .claims().stream()
                                .filter(claim -> claim.fencesSource()
                                        && !claim.fencesTargetOf(sides.context().name(), origin))
                                .map(claim -> claim.name() + " to " + claim.peerAddress())
                                .toList(),
                "what these cutovers have fenced on the target stays closed",
                null,
                "If these rows are coming back, run `pgtandem drop --yes --unfence` for that cutover.");
    }

    private void warnOfSharedObjects() {
        if (tables.stream().anyMatch(table -> table.mapping().filtersRows())) {
            List<TableName> unfiltered = tables.stream()
                    .filter(table -> !table.mapping().filtersRows())
                    .map(StoredTable::name)
                    .toList();
            if (!unfiltered.isEmpty()) {
                findings.warning(
                        "these tables have no row filter, so they close for everyone on the source: "
                                + Lists.abbreviate(unfiltered),
                        null,
                        "If others write to one, run `pgtandem remove` for it first. The target keeps its rows.");
            }
            if (!sequencesOf(sides.id()).isEmpty()) {
                findings.warning(
                        "sequences stay open on the source, so both sides will draw the same values from now on",
                        null,
                        "If values must be unique across both, move the target's sequences on in --on-ready.");
            }
        }
        if (LargeObjectMirror.isEnabled(sides.settings())
                && source.queryBoolean("SELECT true FROM pg_largeobject_metadata LIMIT 1")) {
            findings.warning(
                    "all large objects are copied, and the fence of a selection does not close them",
                    "What is written to one on the source from the pause on stays there.",
                    "Stop the moving application's writes to them in --before-fence.");
        }
    }

    private Set<Long> sequencesOf(String id) {
        return new SubscriptionState(sides.target(), id).relations().sequences().keySet();
    }

    private List<Long> oids() {
        return tables.stream().map(StoredTable::oid).toList();
    }

    private List<TableName> names() {
        return tables.stream().map(StoredTable::name).toList();
    }
}
