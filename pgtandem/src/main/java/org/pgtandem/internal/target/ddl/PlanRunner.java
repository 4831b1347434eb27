package org.pgtandem.internal.target.ddl;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.ArrayText;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.schema.Differ;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.schema.SchemaStatement;
import org.pgtandem.internal.target.schema.OwnedObject;
import org.pgtandem.internal.target.schema.StepExecution;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs the differ's statements on the target, in the open transaction. */
public final class PlanRunner {
    private static final Logger LOG = LoggerFactory.getLogger(PlanRunner.class);

    /** The SQLSTATEs with which out-of-date rows, or the lack of a cast for them, make a statement fail. */
    private static final String[] CAUSED_BY_ROWS = {"22", "23", "42804", "42846"};

    /** What depends on where a change comes from. */
    public interface Origin {
        /** Whether the user has asked to do without a statement. */
        boolean skips(SchemaStatement statement);

        /** Returns the exception that blocks at a statement. The fix is whole sentences, or ends with a line of SQL. */
        PgtandemException blocked(SchemaStatement statement, String cause, String fix);

        /** Runs a script, either through {@code asOurRole} or as another role. */
        default void run(String script, Runnable asOurRole) {
            asOurRole.run();
        }
    }

    /** The target's refusal of a statement. */
    public static final class Refusal extends RuntimeException {
        private static final long serialVersionUID = 1;

        public final transient SchemaStatement statement;
        public final DatabaseException failure;

        Refusal(SchemaStatement statement, DatabaseException failure) {
            super(failure.getMessage(), failure, false, false);
            this.statement = statement;
            this.failure = failure;
        }

        public boolean mayBeCausedByRows() {
            return failure.hasState(CAUSED_BY_ROWS);
        }
    }

    private final PgConnection target;
    private final PlanSubscriber subscriber;
    private final Dialect dialect;
    private final Origin origin;
    private final List<String> executed = new ArrayList<>();
    private final Set<ObjectId> emptyTables = new HashSet<>();
    private SchemaModel current = SchemaModel.EMPTY;
    private SchemaModel wanted = SchemaModel.EMPTY;

    public PlanRunner(
            Supplier<PgConnection> source,
            PgConnection target,
            StoredSubscription subscription,
            Dialect dialect,
            Origin origin) {
        this(target, new SubscriptionAsSubscriber(source, target, subscription), dialect, origin);
    }

    public PlanRunner(PgConnection target, PlanSubscriber subscriber, Dialect dialect, Origin origin) {
        this.target = target;
        this.subscriber = subscriber;
        this.dialect = dialect;
        this.origin = origin;
    }

    /** Plans the change from the target's model to another. Call {@link #run} next. */
    public Differ.Plan plan(SchemaModel from, SchemaModel to) {
        this.current = from;
        this.wanted = to;
        return Differ.diff(from, to, emptyTables);
    }

    /** Notes if a refused statement's table has no rows, and so needs no cast. Returns whether the next plan may differ. */
    public boolean noteIfEmpty(Refusal refusal) {
        return refusal.mayBeCausedByRows()
                && current.find(refusal.statement.root().id())
                        .filter(table -> table.kind() == Kind.TABLE
                                && !target.queryBoolean("SELECT true FROM " + table.sqlName() + " LIMIT 1"))
                        .filter(table -> emptyTables.add(table.id()))
                        .isPresent();
    }

    /** Returns the statements that the last plan has run, without any password. */
    public List<String> executed() {
        return executed.stream().map(sql -> SqlText.of(sql).toString()).toList();
    }

    /**
     * Runs a plan, except the statements that the user has skipped. The caller must roll back if this throws.
     *
     * @param recoverable whether savepoints may be used, to try a statement again
     */
    public void run(Differ.Plan plan, boolean recoverable) {
        executed.clear();
        List<SchemaStatement> statements = permitted(plan);
        if (statements.isEmpty()) {
            return;
        }
        createRoles(rolesNamedBy(statements));
        if (statements.stream()
                .allMatch(statement -> isTable(statement.root())
                        || !current.contains(statement.subject().id()))) {
            runAll(statements, recoverable);
            return;
        }
        // Two sources may each have a schema or type of the same name, which is a single object on the target.
        subscriber.runAndFindDamagedTable(() -> runAll(statements, recoverable)).ifPresent(usage -> {
            throw blockedBy(
                    usage,
                    statements.stream()
                            .filter(statement ->
                                    current.contains(statement.subject().id()) && !isTable(statement.root()))
                            .findFirst()
                            .orElseThrow());
        });
    }

    public PgtandemException blockedBy(Refusal refusal) {
        return origin.blocked(
                refusal.statement,
                refusal.failure.explanation() + ".",
                refusal.failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)
                        ? "Grant our role on the target the privilege that is named, or run the statement there as a role that has it."
                        : "Remove the cause on the target; it is then retried.");
    }

    /** Returns the statements that are not skipped. Blocks if one would affect what only the target has. */
    List<SchemaStatement> permitted(Differ.Plan plan) {
        List<Differ.Obstacle> obstacles = new ArrayList<>(plan.obstacles());
        List<SchemaStatement> permitted = new ArrayList<>();
        for (SchemaStatement statement : plan.statements()) {
            Set<ObjectId> reached = obstacles.isEmpty() || statement.effect().isAnnotation()
                    ? Set.of()
                    : current.withParts(statement.subject().id())
                            .map(SchemaObject::id)
                            .collect(toSet());
            List<Differ.Obstacle> inTheWay = obstacles.stream()
                    .filter(obstacle -> reached.contains(obstacle.cause().id()))
                    .toList();
            obstacles.removeAll(inTheWay);
            if (origin.skips(statement)) {
                continue;
            }
            if (!inTheWay.isEmpty()) {
                throw blockedBy(inTheWay, statement);
            }
            dialect.obstacle(statement.sql()).ifPresent(cause -> {
                throw origin.blocked(statement, cause, "Make an equivalent change on the target.");
            });
            permitted.add(statement.withSql(dialect.translate(statement.sql())));
        }
        if (!obstacles.isEmpty() && !plan.statements().isEmpty()) {
            // These were reached through a parent table's statement.
            throw blockedBy(obstacles, plan.statements().get(0));
        }
        return permitted;
    }

    private PgtandemException blockedBy(OtherSubscriptions.Usage usage, SchemaStatement statement) {
        return origin.blocked(
                statement,
                "It would change table " + usage.relation() + ", which subscription "
                        + Sql.literal(usage.subscription()) + " fills.",
                "Make the change by hand for this source's objects alone.");
    }

    private PgtandemException blockedBy(List<Differ.Obstacle> obstacles, SchemaStatement statement) {
        List<OtherSubscriptions.Usage> usages = subscriber.usagesOfTables(obstacles.stream()
                .map(obstacle ->
                        new TargetName(obstacle.root().schema(), obstacle.root().name()))
                .toList());
        if (!usages.isEmpty()) {
            return blockedBy(usages.get(0), statement);
        }
        return origin.blocked(
                statement,
                "It would affect what only the target has: "
                        + Lists.abbreviate(obstacles.stream()
                                .map(Differ.Obstacle::description)
                                .toList()) + ".",
                "If the target can do without that, run this there:\n"
                        + obstacles.stream()
                                .map(obstacle -> obstacle.remedy() + ";\n")
                                .distinct()
                                .collect(joining()));
    }

    /** Runs the statements together. If that fails, runs them one by one, and bypasses the constraints that are in the way. */
    private void runAll(List<SchemaStatement> statements, boolean recoverable) {
        String script = statements.stream().map(SchemaStatement::sql).collect(joining(";\n"));
        LOG.debug("running {}", SqlText.of(script));
        try {
            checked(statements, script).run(unused -> origin.run(script, () -> executeAll(statements)), recoverable);
            statements.forEach(statement -> executed.add(statement.sql()));
        } catch (DatabaseException failure) {
            if (!recoverable || failure.isTransientOrDiskFull()) {
                throw refusal(statements.get(0), failure);
            }
            statements.forEach(this::runAlone);
        }
    }

    private void executeAll(List<SchemaStatement> statements) {
        if (areSelfContained(statements)) {
            StepExecution.runWithoutCode(
                    target,
                    statements.stream()
                            .map(each -> each.effect() == SchemaStatement.Effect.SETS_OWNER
                                    ? ownerScript(each.subject())
                                    : each.sql())
                            .collect(joining(";\n")));
            return;
        }

        for (int place = 0; place < statements.size(); place++) {
            SchemaStatement statement = statements.get(place);
            if (!current.contains(statement.root().id())
                    || !subscriber.tryDefer(statement, statements.subList(place + 1, statements.size()))) {
                execute(statement, statement.sql());
            }
        }
    }

    /**
     * Whether the statements only create tables and sequences that use nothing but each other and what is built in. They
     * then have no row to evaluate anything on and no user's code to call, and so can be sent as one script.
     */
    private boolean areSelfContained(List<SchemaStatement> statements) {
        Set<ObjectId> roots =
                statements.stream().map(statement -> statement.root().id()).collect(toSet());
        return statements.stream()
                        .map(SchemaStatement::root)
                        .allMatch(
                                root -> (isTable(root) || root.kind() == Kind.SEQUENCE) && !current.contains(root.id()))
                && roots.stream()
                        .flatMap(wanted::withParts)
                        .flatMap(object -> object.dependencies().stream())
                        .allMatch(used -> used.isSchema()
                                || wanted.find(used)
                                        .filter(part -> roots.contains(
                                                wanted.rootOf(part).id()))
                                        .isPresent());
    }

    private void runAlone(SchemaStatement statement) {
        try {
            wanted.find(statement.subject().id()).ifPresent(this::makeWayFor);
            checked(List.of(statement), statement.sql())
                    .runBypassingChecks(sql -> origin.run(sql, () -> execute(statement, sql)), true);
            executed.add(statement.sql());
        } catch (DatabaseException failure) {
            // A filter can leave a foreign key without its referenced rows. The key is then left out, as in a first
            // copy.
            if (statement.effect() != SchemaStatement.Effect.CHECKS_FOREIGN_KEY
                    || !failure.hasState("23503")
                    || !subscriber.filtersRows()) {
                throw refusal(statement, failure);
            }
            LOG.warn("left out, because a filter leaves referenced rows missing: {}", statement.sql());
        }
    }

    /** Removes the two causes of failure that come from what only the target has, and that lose nothing. */
    private void makeWayFor(SchemaObject object) {
        if (object.kind() == Kind.INHERITANCE) {
            OwnParentParts.addTo(
                    target, wanted.rootOf(object).sqlName(), dialect.translate(object.text(Property.OF_TABLE)));
        } else if (object.kind() == Kind.CONSTRAINT && !dialect.isSameVersion()) {
            NotNullNames.free(target, wanted.rootOf(object), object.name());
        }
    }

    private static RuntimeException refusal(SchemaStatement statement, DatabaseException failure) {
        return failure.isTransientOrDiskFull() ? failure : new Refusal(statement, failure);
    }

    private CheckedDdl checked(List<SchemaStatement> statements, String script) {
        List<String> tables = statements.stream()
                .map(SchemaStatement::root)
                .filter(PlanRunner::isTable)
                .map(SchemaObject::sqlName)
                .distinct()
                .toList();
        return new CheckedDdl(target, subscriber.id(), "ALTER TABLE", tables, script, false);
    }

    private static boolean isTable(SchemaObject root) {
        return root.kind() == Kind.TABLE;
    }

    /** Runs a statement as a step of its kind would be, so that no user's code gets our privileges. */
    private void execute(SchemaStatement statement, String sql) {
        switch (statement.effect()) {
            case ANNOTATES -> target.execute(sql);
            case SETS_OWNER -> target.execute(ownerScript(statement.subject()));
            case DEFINES -> new StepExecution(target, "DEFINITION", sql).run();
            case EVALUATES -> evaluate(statement.subject(), sql);
            case BUILDS_INDEX -> new StepExecution(target, "INDEX", sql).run();
            case CHECKS_FOREIGN_KEY -> new StepExecution(target, "FK CONSTRAINT", sql).run();
        }
    }

    /**
     * The source converts between timestamp and timestamptz without a rewrite only in UTC, which is our own time zone. After
     * a rewrite, the table is copied again.
     */
    private void evaluate(SchemaObject subject, String sql) {
        boolean hasExpression = (subject.kind() == Kind.CONSTRAINT || subject.kind() == Kind.COLUMN)
                ? subject.has(Property.DEFINITION)
                : subject.has(Property.PARTITION_KEY);
        String kind = hasExpression ? StepExecution.NEW_EXPRESSION : "CHECK CONSTRAINT";
        if (subject.kind() == Kind.COLUMN && current.contains(subject.id()) && !subject.has(Property.GENERATED)) {
            new StepExecution(target, kind, sql, "timezone").run();
        } else {
            new StepExecution(target, kind, sql).run();
        }
    }

    private String ownerScript(SchemaObject object) {
        boolean superuser = "on".equals(target.driver().getParameterStatus("is_superuser"));
        return OwnedObject.alterOwnerScript(
                dialect.translate(wanted.designation(object)), object.schema(), object.text(Property.OWNER), superuser);
    }

    private Set<String> rolesNamedBy(List<SchemaStatement> statements) {
        Set<String> roles = new HashSet<>();
        for (SchemaStatement statement : statements) {
            wanted.find(statement.subject().id()).ifPresent(object -> {
                object.find(Property.OWNER).ifPresent(roles::add);
                object.find(Property.ROLES)
                        .ifPresent(array -> ArrayText.strings(array).forEach(role -> role.ifPresent(roles::add)));
                object.properties().keySet().stream()
                        .filter(key -> key.startsWith(Property.GRANT))
                        .map(Property::granteeOf)
                        .forEach(roles::add);
            });
        }
        return roles;
    }

    /** CREATE ROLE leaves no trace in the database's catalog, so a role is created when an object first names it. */
    void createRoles(Set<String> names) {
        Set<String> roles = new HashSet<>(names);
        roles.remove("");
        if (!roles.isEmpty()) {
            subscriber.provideRoles(roles);
        }
    }
}
