package org.pgtandem.internal.subscription.cutover;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.EffectiveSettings;
import org.pgtandem.internal.pg.catalog.ExpressionSettings;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.SchemaStep;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Prepares the target for the application's queries, by populating materialized views and gathering statistics. */
final class WarmUp {
    private static final Logger LOG = LoggerFactory.getLogger(WarmUp.class);

    /**
     * Finds the relations that need ANALYZE. Autovacuum never analyzes a partitioned table, so each root is included,
     * which covers the levels below it.
     */
    private static final String STALE = """
            SELECT oid::regclass::text FROM pg_class WHERE oid = ANY (?::oid[]) AND CASE relkind
                WHEN 'p' THEN NOT relispartition
                ELSE relkind IN ('r', 'm') AND relispopulated AND (
                    coalesce(pg_stat_get_last_analyze_time(oid), pg_stat_get_last_autoanalyze_time(oid)) IS NULL
                    OR pg_stat_get_mod_since_analyze(oid) > reltuples / 20) END
            """;

    private final CutoverSides sides;
    private final PgConnection target;
    private final Map<Long, Long> targetOids;

    WarmUp(CutoverSides sides) {
        this.sides = sides;
        this.target = sides.target();
        this.targetOids = sides.state().relations().targetOids();
    }

    /**
     * Queues a refresh of the materialized views that are populated only on the source and, if DDL is not replicated,
     * of those that are known to differ. Other views are left alone, because they may be meant to show older rows, as
     * they do on the source.
     */
    void requestRefreshes() {
        Set<String> different = sides.state().differences().unresolved().stream()
                .map(DifferenceStore.Entry::name)
                .collect(toSet());
        List<Map.Entry<Long, TableName>> views = sides
                .source()
                .query(
                        "SELECT c.oid, nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'm' AND relispopulated ORDER BY 1",
                        row -> Map.entry(row.number(1), new TableName(row.text(2), row.text(3))))
                .stream()
                .filter(view -> targetOids.containsKey(view.getKey()))
                .toList();
        target.inTransaction(() -> target.queryStrings(
                        "SELECT oid::regclass::text FROM unnest(?::oid[], ?::bool[]) WITH ORDINALITY AS views (oid, stale, place) JOIN pg_class USING (oid) WHERE relkind = 'm' AND (stale OR NOT relispopulated) ORDER BY place",
                        views.stream()
                                .map(view -> targetOids.get(view.getKey()))
                                .toList(),
                        views.stream()
                                .map(view -> sides.settings().ddl() == DdlMode.OFF
                                        && different.contains(DifferenceStore.rowsOf(view.getValue())))
                                .toList())
                .forEach(view -> sides.state()
                        .steps()
                        .append(SchemaStep.Stage.LAST, SchemaStep.REFRESH, view, view, List.of())));
    }

    void analyze() {
        List<Long> oids = new ArrayList<>(targetOids.values());
        oids.addAll(target.queryLongs(
                "SELECT to_regclass(unnest(?::text[]))::oid",
                sides.state().tables().all().stream()
                        .map(table -> table.targetName().sql())
                        .toList()));
        List<String> stale = target.queryStrings(STALE, oids);
        if (stale.isEmpty()) {
            return;
        }
        CommandContext computing = sides.context().withSourceSettings(EffectiveSettings.read(sides.source()));
        try (PgConnection analyzer =
                sides.scope().open(computing.target(), CutoverSides.applicationNameOf(sides.id()))) {
            analyze(analyzer, stale);
        }
    }

    private static void analyze(PgConnection analyzer, List<String> tables) {
        for (String table : tables) {
            try {
                ExpressionSettings.analyze(analyzer, "", table);
            } catch (DatabaseException failure) {
                if (failure.isConnectionLostOrCancelled()) {
                    throw failure;
                }
                LOG.warn("could not analyze {}. {}", table, failure.explanation());
            }
        }
    }
}
