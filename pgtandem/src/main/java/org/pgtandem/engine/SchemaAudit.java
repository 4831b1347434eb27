package org.pgtandem.engine;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.pgtandem.catalog.Lists;
import org.pgtandem.catalog.Relations;
import org.pgtandem.catalog.Selection;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Failures;
import org.pgtandem.copy.Workplace;
import org.pgtandem.ddl.DdlLog;
import org.pgtandem.fence.Fence;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.schema.SchemaDrift;
import org.pgtandem.source.Capture;
import org.pgtandem.state.AcceptedStore;
import org.pgtandem.state.RelationStore;
import org.pgtandem.state.RoleStore;
import org.pgtandem.state.Settings;
import org.pgtandem.state.Step;
import org.pgtandem.state.StepStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.SubscriptionStore;
import org.pgtandem.state.TableStore;

/** The part of an {@link Audit} that looks for changes to the schema which the stream has not brought. */
final class SchemaAudit {
    /** A plain refresh replaces the file. A concurrent one shows only in the statistics, some seconds later. */
    private static final String VIEW_VERSIONS = """
            SELECT oid, concat_ws('/', relfilenode, pg_stat_get_tuples_inserted(oid), pg_stat_get_tuples_deleted(oid))
            FROM pg_class WHERE relkind = 'm' AND relispopulated ORDER BY oid
            """;

    private final Workplace workplace;
    private final StoredSubscription subscription;
    private final Database source;
    private final Database target;
    private final Runnable onNewSteps;
    private List<String> lastDifferences = List.of();

    SchemaAudit(Workplace workplace, Database source, Database target, Runnable onNewSteps) {
        this.workplace = workplace;
        this.subscription = workplace.subscription();
        this.source = source;
        this.target = target;
        this.onNewSteps = onNewSteps;
    }

    /**
     * Returns false if it could not compare, because the target is still being filled.
     *
     * @param commands how many the applier had replayed before the relations were read
     */
    boolean run(Relations relations, long commands) {
        Settings settings = subscription.settings();
        if (settings.capturesDdl()) {
            requireTriggers();
        }
        TableStore tables = new TableStore(target, subscription.id());
        if (tables.readyVersion().isEmpty() || new StepStore(target, subscription.id()).count() > 0) {
            return false;
        }
        if (!settings.noSchema()) {
            new RoleStore(target, subscription.id()).renamedOn(source);
            Selection.Chosen chosen = settings.selection().exactly(relations, tables.oids());
            SchemaDrift drift = new SchemaDrift(source, target, subscription, chosen);
            if (new AcceptedStore(target, subscription.id()).hasGap()) {
                requireGapClosed(drift, chosen, commands);
            } else {
                requireNoDrift(drift, commands);
            }
        }
        if (!settings.capturesDdl()) {
            refreshViews();
        }
        return true;
    }

    private void requireTriggers() {
        Capture capture = new Capture(source, subscription);
        capture.problem().ifPresent(problem -> {
            throw PgtandemException.blocked(problem);
        });
        capture.interruption().ifPresent(version -> {
            requireSkipped(
                    version,
                    Problem.of(
                            "our event triggers on the source have been altered",
                            "Any DDL that was made while they were off has not been recorded.",
                            "Repeat that DDL on the target, if there was any, and run `pgtandem skip`."));
            capture.acceptInterruption(version);
        });
    }

    private void requireGapClosed(SchemaDrift drift, Selection.Chosen chosen, long commands) {
        workplace.catchUp();
        List<String> differences = SchemaGap.describe(source, target, subscription);
        Map<Long, TableName> others =
                new SchemaSteps(workplace.context(), subscription, source, source, target).otherRelations(chosen);
        workplace.catchUp();
        if (workplace.applier().ddlHistory().count() != commands) {
            throw Failures.passing("the source's schema has just changed");
        }
        // What the user has made by hand is ours from now on, so that later DDL on it is carried.
        new RelationStore(target, subscription.id()).add(others);
        if (!differences.isEmpty()) {
            requireSkipped(
                    differences,
                    Problem.of(
                            "the schemas differ after a gap in the stream, whose DDL cannot be replayed",
                            String.join("; ", differences) + ".",
                            "Make the target's schema match, or run `pgtandem skip` to go on as it is. Rows are replicated meanwhile."));
        }
        target.inTransaction(drift::accept);
    }

    private void requireNoDrift(SchemaDrift drift, long commands) {
        if (!drift.hasChanged()) {
            return;
        }
        workplace.catchUp();
        List<String> differences = new ArrayList<>();
        // The applier must look at the tables again, since a new owner changes how one is written to.
        workplace.applier().between(new TableStore(target, subscription.id()).oids(), () -> {
            if (workplace.applier().ddlHistory().count() == commands) {
                target.inTransaction(() -> {
                    target.execute("SET LOCAL lock_timeout = '500ms'");
                    differences.addAll(drift.reconcile());
                    new Fence(target).allowLoginTriggers();
                });
            }
        });
        // A table or column that came during this audit is picked up by the next.
        boolean lasting = !Collections.disjoint(differences, lastDifferences);
        lastDifferences = differences;
        if (!differences.isEmpty() && !lasting) {
            throw Failures.passing("the source's schema has just changed");
        }
        if (!differences.isEmpty()) {
            requireSkipped(
                    differences,
                    Problem.of(
                            "the source's schema has changed in a way that "
                                    + (subscription.settings().capturesDdl()
                                            ? "fires no event trigger"
                                            : "cannot be carried without event triggers"),
                            Lists.some(differences) + ".",
                            source.major() == target.major()
                                    ? "Make the same change on the target, or run `pgtandem skip` to go on without it."
                                    : "Make the same change on the target. Run `pgtandem skip` if this stays, as it can since the two versions word definitions differently."));
            target.inTransaction(drift::accept);
        }
    }

    private void refreshViews() {
        Map<Long, String> versions = new LinkedHashMap<>();
        source.query(VIEW_VERSIONS, row -> Map.entry(row.number(1), row.text(2)))
                .forEach(view -> versions.put(view.getKey(), view.getValue()));
        if (versions.isEmpty()) {
            return;
        }
        workplace.catchUp();
        List<String> changed = new ArrayList<>();
        target.inTransaction(() -> {
            changed.addAll(new RelationStore(target, subscription.id()).saveRowsVersions(versions));
            changed.forEach(view -> new StepStore(target, subscription.id())
                    .append(Step.Stage.LAST, Step.REFRESH, view, view, List.of()));
        });
        if (!changed.isEmpty()) {
            onNewSteps.run();
        }
    }

    /** @param finding tells this problem from a later one, so that one {@code skip} passes over no more */
    private void requireSkipped(Object finding, Problem problem) {
        String key = DdlLog.KEY_PREFIX + Integer.toHexString(finding.hashCode());
        if (!new SubscriptionStore(target).skipsDdl(subscription.id(), key)) {
            throw PgtandemException.blocked(problem.at(null, key, null));
        }
    }
}
