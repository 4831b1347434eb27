package org.pgtandem.internal.sink;

import static java.util.stream.Collectors.toSet;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.schema.Differ;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ModelEntries;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaDelta;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.schema.SchemaStatement;
import org.pgtandem.internal.target.constraints.ReplicatedConstraints;
import org.pgtandem.internal.target.ddl.Counterparts;
import org.pgtandem.internal.target.ddl.NewRootPrivileges;
import org.pgtandem.internal.target.ddl.PlanRunner;
import org.pgtandem.internal.target.schema.SchemaObjects;
import org.pgtandem.internal.util.JsonObject;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Creates on the target what it lacks of the schema that a stream has described. What the target has under the same name
 * stays as it is, and is not kept in memory. A target that has every table was prepared by hand, and gets nothing.
 */
final class InitialSchema {
    private static final Logger LOG = LoggerFactory.getLogger(InitialSchema.class);
    private static final int ROOTS_IN_A_TRANSACTION = 200;
    private static final int STATEMENTS_AT_A_TIME = 200;
    private static final String LOCK_TABLE_FULL = "53200";
    private static final String HAS_A_TABLE =
            "SELECT true FROM pg_stat_user_tables WHERE schemaname !~ '^(pgtandem|pg_temp_.*)$' LIMIT 1";
    private static final String BY_HAND =
            "restore the output of pg_dump --schema-only into an empty target, with the schema as of the stream's start.";

    private final PgConnection target;
    private final String topic;
    private final Map<String, Map<String, String>> notes = new HashMap<>();
    private final Map<ObjectId, SchemaObject> missing = new HashMap<>();
    private final Supplier<Set<String>> identities;
    private boolean hasSomeTable;

    InitialSchema(PgConnection target, String topic) {
        this.target = target;
        this.topic = topic;
        this.identities = new Lazy<>(() -> SchemaObjects.byIdentity(target).keySet());
    }

    /** Takes the description's next entries. */
    void add(List<JsonObject> entries) {
        notes.putAll(ModelEntries.notesIn(entries));
        List<SchemaObject> objects = ModelEntries.objectsIn(entries);
        Counterparts counterparts = new Counterparts(
                target, objects.stream().filter(root -> root.parent() == null).toList(), Map.of());
        for (SchemaObject object : objects) {
            if (object.parent() == null ? !isOnTarget(object, counterparts) : missing.containsKey(object.parent())) {
                missing.put(object.id(), object);
            } else if (object.kind() == Kind.TABLE) {
                hasSomeTable = true;
            }
        }
    }

    /**
     * Creates the missing objects. After a crash the description is read again, and what was committed is no longer missing.
     *
     * @param commit commits the open transaction, and begins another
     */
    void create(DeferredRefreshes refreshes, Runnable commit) {
        if (hasSomeTable && missing.values().stream().noneMatch(object -> object.kind() == Kind.TABLE)) {
            return;
        }
        Map<String, String> problem = notes.get(ModelEntries.PROBLEM);
        if (problem != null && target.queryBoolean(HAS_A_TABLE)) {
            LOG.warn(
                    "the stream could not describe the schema, so the target's is taken as complete: {}",
                    problem.get("cause"));
            return;
        }
        if (problem != null) {
            throw blocked(
                    "The stream could not describe the schema: " + problem.get("cause") + ".", "Start a new stream.");
        }
        String version = notes.getOrDefault(ModelEntries.SOURCE, Map.of()).getOrDefault("version", "");
        if (!version.matches("\\d{1,3}")) {
            throw new JsonObject.Malformed("Its description of the schema lacks the source's version.");
        }
        SinkPlans plans =
                new SinkPlans(target, ReplicatedConstraints.idOfSink(topic), Integer.parseInt(version), this::blocked);
        SchemaModel model =
                new SchemaModel(missing.values().stream().map(plans::adapt).toList());
        missing.clear();
        refuse(
                model,
                object -> object.has(ModelEntries.REDACTED),
                "The stream has masks, and so has removed the literals of ",
                "Start a new stream with --allow-clear-ddl.");
        refuse(
                model,
                object -> object.lacksDefinition() && !object.has(ModelEntries.REDACTED),
                "The stream could not run pg_dump, and so lacks the definition of ",
                "Start a new stream where it finds a pg_dump as new as the source.");
        List<List<SchemaObject>> batches = CreationBatches.of(model, ROOTS_IN_A_TRANSACTION);
        for (int batch = 0; batch < batches.size(); batch++) {
            if (batch > 0) {
                commit.run();
            }
            refreshes.recordUnfilled(
                    run(plans, new SchemaModel(batches.get(batch))).stream()
                            .map(SchemaStatement::subject)
                            .filter(view -> view.has(ModelEntries.POPULATED))
                            .map(SchemaObject::sqlName)
                            .distinct()
                            .toList(),
                    notes.getOrDefault(ModelEntries.SETTINGS, Map.of()));
        }
        // No snapshot follows if no table has rows.
        refreshes.refresh(true);
        model.all().stream()
                .filter(object -> object.has(Property.UNKNOWN))
                .forEach(object -> LOG.warn(
                        "created {} without a rare property that it has on the source, such as its tablespace",
                        model.describe(object)));
        LOG.info("created {} objects from the schema in topic {}", model.roots().size(), topic);
    }

    private List<SchemaStatement> run(SinkPlans plans, SchemaModel model) {
        PlanRunner runner = plans.runner();
        List<SchemaStatement> statements = runner.plan(SchemaModel.EMPTY, model).statements();
        try {
            Lists.split(statements, STATEMENTS_AT_A_TIME)
                    .forEach(some -> runner.run(new Differ.Plan(some, List.of()), true));
            // Default privileges do not apply to these kinds.
            Set<Kind> uncompared = Set.of(Kind.OTHER, Kind.EXTENSION, Kind.DEFAULT_PRIVILEGES);
            NewRootPrivileges.correct(
                    target,
                    runner,
                    new SchemaDelta(SchemaModel.EMPTY, model.without(object -> uncompared.contains(object.kind()))),
                    true);
        } catch (PlanRunner.Refusal refusal) {
            throw refusal.failure.hasState(LOCK_TABLE_FULL)
                    ? blocked(refusal.failure.explanation() + ".", "Raise max_locks_per_transaction on the target.")
                    : plans.blockedBy(refusal);
        }
        return statements;
    }

    private boolean isOnTarget(SchemaObject root, Counterparts counterparts) {
        return switch (root.kind()) {
            case OTHER -> identities.get().contains(root.text(Property.TYPE) + " " + Keywords.normalize(root.name()));
            case EXTENSION -> target.queryBoolean("SELECT true FROM pg_extension WHERE extname = ?::name", root.name());
            default -> counterparts.has(root.id());
        };
    }

    private void refuse(SchemaModel model, Predicate<SchemaObject> test, String cause, String fix) {
        Set<String> names = model.all().stream()
                .filter(test)
                .map(object -> model.describe(model.rootOf(object)))
                .collect(toSet());
        if (!names.isEmpty()) {
            throw blocked(cause + Lists.abbreviate(names.stream().sorted().toList()) + ".", fix);
        }
    }

    private PgtandemException blocked(String cause, String fix) {
        return PgtandemException.blocked(Problem.of(
                "could not create the schema of topic " + topic + " on the target", cause, fix + " Or " + BY_HAND));
    }
}
