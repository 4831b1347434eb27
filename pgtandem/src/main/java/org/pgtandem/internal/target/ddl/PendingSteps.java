package org.pgtandem.internal.target.ddl;

import static java.util.stream.Collectors.toSet;

import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.target.schema.StepRunner;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StepStore;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.model.PgtandemException;

/**
 * Reconciles the pending schema steps with a DDL command.
 *
 * <p>A step is SQL text, which goes stale when an object that it names is renamed. The command may also need, or drop,
 * an index that a step has yet to build. So the steps that the command may affect are run first, and their unfinished
 * tables are copied again. Steps that need the rows cannot run early. They track their object by OID across the
 * command, and get a new script afterwards. Running a step whose index is being built in the background ends that build.
 */
public final class PendingSteps {
    private static final Set<String> NEED_ROWS = Set.of(SchemaStep.VALIDATE, SchemaStep.ANALYZE, SchemaStep.REFRESH);
    private static final int VALIDATED_TABLE_TOKEN = 3;

    /**
     * Finds the invalid indexes of partitioned tables. Such an index cannot back a foreign key until every partition's
     * index is attached to it. The query avoids pg_partition_tree, which would wait for the lock on a partition that is
     * being loaded.
     */
    private static final String INVALID_INDEXES = """
            WITH RECURSIVE tree (relid) AS (
                SELECT oid FROM pg_class WHERE relkind = 'p' AND relname = ANY (?::name[])
                UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = relid)
            SELECT index.relname FROM tree
            JOIN pg_index ON indrelid = relid AND NOT indisvalid JOIN pg_class index ON index.oid = indexrelid
            """;

    /** A step that needs rows, with the target's OID of its relation or, for a validation, of its constraint. */
    public record TakenStep(SchemaStep step, long oid) {}

    /**
     * What a change to the schema concerns.
     *
     * @param names the unqualified names of the objects that it may alter or drop
     * @param tables the source OIDs of the relations that it changes
     * @param aboutSchemas whether some of the names may be those of schemas
     */
    public record Affected(Set<String> names, Set<Long> tables, boolean aboutSchemas) {
        static Affected by(DdlCommand command) {
            return new Affected(
                    command.names(),
                    command.changedRelations(),
                    command.is("ALTER SCHEMA", "DROP SCHEMA", "ALTER EXTENSION"));
        }
    }

    private final PgConnection target;
    private final String id;
    private final SubscriptionState state;
    private final StepStore store;
    private final Affected affected;
    private final CopyRequests copyRequests;

    public PendingSteps(PgConnection target, String id, Affected affected, CopyRequests copyRequests) {
        this.target = target;
        this.id = id;
        this.state = new SubscriptionState(target, id);
        this.store = state.steps();
        this.affected = affected;
        this.copyRequests = copyRequests;
    }

    /**
     * Runs the steps that pass the test and that the command may affect, with their prerequisites. Returns whether
     * there were any.
     */
    public boolean runEarly(Predicate<SchemaStep> which) {
        List<SchemaStep> all = store.all();
        Set<Long> wanted = affectedSteps(all)
                .filter(which)
                .filter(step -> !NEED_ROWS.contains(step.kind()))
                .map(SchemaStep::number)
                .collect(Collectors.toCollection(HashSet::new));
        for (int index = all.size() - 1; index >= 0; index--) {
            if (wanted.contains(all.get(index).number())) {
                wanted.addAll(all.get(index).prerequisites());
            }
        }
        List<SchemaStep> chosen =
                all.stream().filter(step -> wanted.contains(step.number())).toList();
        Stream<SchemaStep> newIndexes = all.stream()
                .filter(step -> step.kind().equals(SchemaStep.NEW_INDEX))
                .filter(index -> chosen.stream().anyMatch(step -> step.mayNeed(index)));
        List<SchemaStep> early =
                Stream.concat(newIndexes, chosen.stream()).distinct().toList();
        List<StoredTable> unfinished =
                state
                        .tables()
                        .withOids(early.stream()
                                .flatMap(step -> step.tables().stream())
                                .collect(toSet()))
                        .stream()
                        .filter(table -> !table.isReady() && !table.isJoining())
                        .toList();
        copyRequests.restart(unfinished);
        copyRequests.empty(
                unfinished.stream().filter(table -> !table.hasReaders()).toList());
        early.forEach(this::run);
        return !early.isEmpty();
    }

    /**
     * Removes the affected steps that need rows from the store, and returns them. Pass them to {@link #reinsert} after
     * the command.
     */
    public List<TakenStep> takeStepsNeedingRows() {
        return affectedSteps(store.all())
                .filter(step -> NEED_ROWS.contains(step.kind()) && store.tryDelete(step))
                .map(step -> new TakenStep(step, oidOf(step)))
                .toList();
    }

    /**
     * Stores the steps again under their objects' current names, omitting those whose object was dropped. If the OID is
     * gone, the old name is tried: changing a column's type recreates its constraints under the same names.
     */
    public void reinsert(List<TakenStep> taken) {
        for (TakenStep each : taken) {
            SchemaStep step = each.step();
            scriptFor(step, each.oid())
                    .or(() -> scriptFor(step, oidOf(step)))
                    .ifPresent(script -> store.insert(List.of(new SchemaStep(
                            step.number(),
                            step.stage(),
                            step.kind(),
                            step.name(),
                            script,
                            step.tables(),
                            step.prerequisites()))));
        }
    }

    /** Whether everything that the command's materialized view reads is fully copied or refreshed on the target. */
    boolean inputsAreComplete(DdlCommand command) {
        List<Long> notReady = state.tables().notReadyOids();
        boolean readsAny = command.inputs().contains(0L);
        boolean readsViews =
                readsAny || !state.relations().mappedAmong(command.inputs()).isEmpty();
        return (readsAny ? notReady.isEmpty() : Collections.disjoint(notReady, command.inputs()))
                && !(readsViews && store.has(SchemaStep.REFRESH));
    }

    /**
     * If {@code wanted}, schedules a refresh of the view for when all tables are ready, after the refreshes scheduled
     * earlier. Otherwise cancels the view's pending refresh.
     */
    void refreshLater(TableName view, boolean wanted) {
        String script = target.queryString("SELECT ?::regclass::text", view.sql());
        List<SchemaStep> earlier = store.all().stream()
                .filter(step -> step.kind().equals(SchemaStep.REFRESH) && oidOf(step) == relationOid(script))
                .toList();
        if (!wanted) {
            earlier.forEach(store::tryDelete);
        } else if (earlier.isEmpty()) {
            store.append(SchemaStep.Stage.LAST, SchemaStep.REFRESH, view.toString(), script, List.of());
        }
    }

    private void run(SchemaStep step) {
        StepRunner runner = new StepRunner(target, id);
        try {
            target.inSavepoint(() -> runner.runInOpenTransaction(step));
        } catch (PgtandemException failure) {
            // A foreign key between partitioned tables is validated as it is added, and the referenced rows may not be
            // copied yet.
            if (!(failure.getCause() instanceof DatabaseException cause && cause.hasState("23"))) {
                throw failure;
            }
            copyRequests.empty(state.tables().withOids(step.tables()));
            runner.runInOpenTransaction(step);
        }
    }

    private Stream<SchemaStep> affectedSteps(List<SchemaStep> steps) {
        if (steps.isEmpty()) {
            return Stream.empty();
        }
        Set<String> names = new HashSet<>(affected.names());
        if (steps.stream().anyMatch(step -> step.kind().equals("INDEX ATTACH"))) {
            names.addAll(target.queryStrings(INVALID_INDEXES, List.copyOf(names)));
        }
        return steps.stream()
                .filter(step -> !step.kind().equals(SchemaStep.LARGE_OBJECTS))
                .filter(step -> !Collections.disjoint(step.tables(), affected.tables())
                        || !Collections.disjoint(namesIn(step, affected.aboutSchemas()), names));
    }

    /**
     * Returns a step's own name, and the names of the objects that it refers to, which pg_dump always qualifies with a
     * schema.
     */
    private static Set<String> namesIn(SchemaStep step, boolean withSchemas) {
        Set<String> names = new HashSet<>(Set.of(step.name()
                .substring(Math.max(step.name().lastIndexOf('.'), step.name().lastIndexOf(' ')) + 1)));
        SqlText script = SqlText.of(step.script());
        for (int index = 1; index < script.size() - 1; index++) {
            if (script.hasAt(index, ".")) {
                names.add(script.token(index + 1).value());
                names.add(script.token(withSchemas ? index - 1 : index + 1).value());
            } else if (script.hasAt(index, "index") || script.hasAt(index, "constraint")) {
                names.add(script.token(index + 1).value());
            }
        }
        return names;
    }

    /** Returns the target's OID of the step's relation or constraint, or 0 if it does not exist. */
    private long oidOf(SchemaStep step) {
        if (!step.kind().equals(SchemaStep.VALIDATE)) {
            return relationOid(step.script());
        }
        SqlText script = SqlText.of(step.script());
        int validate = script.find("validate", "constraint");
        return target.queryLong(
                "SELECT max(oid) FROM pg_constraint WHERE conrelid = to_regclass(?) AND conname = ?::name",
                script.textBetween(VALIDATED_TABLE_TOKEN, validate),
                script.token(validate + 2).value());
    }

    private long relationOid(String name) {
        return target.queryLong("SELECT to_regclass(?)::oid", name);
    }

    private Optional<String> scriptFor(SchemaStep step, long oid) {
        return target.queryFirst(
                step.kind().equals(SchemaStep.VALIDATE)
                        ? "SELECT format('ALTER TABLE ONLY %s VALIDATE CONSTRAINT %I', conrelid::regclass, conname) FROM pg_constraint WHERE oid = ?::oid"
                        : "SELECT oid::regclass::text FROM pg_class WHERE oid = ?::oid",
                row -> row.text(1),
                oid);
    }
}
