package org.pgtandem.cutover;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.pgtandem.catalog.EffectiveSettings;
import org.pgtandem.catalog.ExpressionSettings;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.state.Context;
import org.pgtandem.state.DdlMode;
import org.pgtandem.state.RelationStore;
import org.pgtandem.state.Step;
import org.pgtandem.state.StepStore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Makes the target fit for queries: materialized views with rows, and statistics. */
final class WarmUp {
    private static final Logger LOG = LoggerFactory.getLogger(WarmUp.class);

    /** Autovacuum never analyzes a partitioned table. Analyzing the topmost covers those below it. */
    private static final String STALE = """
            SELECT oid::regclass::text FROM pg_class WHERE oid = ANY (?::oid[]) AND CASE relkind
                WHEN 'p' THEN NOT relispartition
                ELSE relkind IN ('r', 'm') AND relispopulated AND (
                    coalesce(pg_stat_get_last_analyze_time(oid), pg_stat_get_last_autoanalyze_time(oid)) IS NULL
                    OR pg_stat_get_mod_since_analyze(oid) > reltuples / 20) END
            """;

    private final Sides sides;
    private final Database target;
    private final Map<Long, Long> counterparts;

    WarmUp(Sides sides) {
        this.sides = sides;
        this.target = sides.target();
        this.counterparts = new RelationStore(target, sides.id()).targets();
    }

    /** Leaves the work to the run. Where DDL is carried, that has kept each populated view fresh. */
    void requestRefreshes() {
        List<Long> views = sides
                .source()
                .numbers("SELECT oid FROM pg_class WHERE relkind = 'm' AND relispopulated ORDER BY oid")
                .stream()
                .map(counterparts::get)
                .filter(Objects::nonNull)
                .toList();
        target.inTransaction(() -> target.texts(
                        "SELECT oid::regclass::text FROM unnest(?::oid[]) WITH ORDINALITY AS views (oid, place) JOIN pg_class USING (oid) WHERE relkind = 'm' AND (? OR NOT relispopulated) ORDER BY place",
                        views,
                        sides.settings().ddl() == DdlMode.OFF)
                .forEach(view -> new StepStore(target, sides.id())
                        .append(Step.Stage.LAST, Step.REFRESH, view, view, List.of())));
    }

    void analyze() {
        List<Long> oids = new ArrayList<>(counterparts.values());
        oids.addAll(target.numbers(
                "SELECT to_regclass(unnest(?::text[]))::oid",
                sides.tables().all().stream().map(table -> table.name().sql()).toList()));
        List<String> stale = target.texts(STALE, oids);
        if (stale.isEmpty()) {
            return;
        }
        Context computing = sides.context().computingUnder(EffectiveSettings.read(sides.source()));
        try (Database analyzer = sides.scope().open(computing.target(), Sides.sessionOf(sides.id()))) {
            analyze(analyzer, stale);
        }
    }

    private static void analyze(Database analyzer, List<String> tables) {
        for (String table : tables) {
            try {
                ExpressionSettings.analyze(analyzer, "", table);
            } catch (DatabaseException failure) {
                if (failure.hasState("08", "57")) {
                    throw failure;
                }
                LOG.warn("could not analyze {}. {}", table, failure.explanation());
            }
        }
    }
}
