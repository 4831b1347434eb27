package org.pgtandem.internal.target.follow;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.ArrayText;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.FailureOrigin;
import org.pgtandem.internal.schema.Differ;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.schema.SchemaStatement;
import org.pgtandem.internal.source.ddl.DdlLog;
import org.pgtandem.internal.target.ddl.CheckedDdl;
import org.pgtandem.internal.target.ddl.Dialect;
import org.pgtandem.internal.target.schema.CodeOwner;
import org.pgtandem.internal.target.schema.OwnedObject;
import org.pgtandem.internal.target.schema.SchemaObjects.ListedObject;
import org.pgtandem.internal.target.schema.SchemaRoles;
import org.pgtandem.internal.target.schema.StepExecution;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs the differ's statements on the target, in the open transaction. */
final class PlanRunner {
    private static final Logger LOG = LoggerFactory.getLogger(PlanRunner.class);

    /** The target's refusal of a statement. */
    static final class Refusal extends RuntimeException {
        private static final long serialVersionUID = 1;
        final transient SchemaStatement statement;
        final DatabaseException failure;

        Refusal(SchemaStatement statement, DatabaseException failure) {
            super(failure.getMessage(), failure, false, false);
            this.statement = statement;
            this.failure = failure;
        }
    }

    private final PgConnection source;
    private final PgConnection target;
    private final StoredSubscription subscription;
    private final SourceReading reading;
    private final Dialect dialect;
    private final List<String> executed = new ArrayList<>();
    private SchemaModel current = SchemaModel.EMPTY;
    private SchemaModel wanted = SchemaModel.EMPTY;

    PlanRunner(BothSides<PgConnection> sides, StoredSubscription subscription, SourceReading reading) {
        this.source = sides.source();
        this.target = sides.target();
        this.subscription = subscription;
        this.reading = reading;
        this.dialect = new Dialect(source.major(), target.major());
    }

    /** Returns the statements that the last plan has run, without any password. */
    List<String> executed() {
        return executed;
    }

    /**
     * Runs a plan, except the statements that the user has skipped. The caller must roll back if this throws.
     *
     * @param current the model from which the plan starts
     * @param wanted the model at which it ends
     */
    void run(Differ.Plan plan, SchemaModel current, SchemaModel wanted) {
        this.current = current;
        this.wanted = wanted;
        executed.clear();
        if (plan.statements().isEmpty()) {
            return;
        }
        // Two sources may each have a schema or type of the same name, which is a single object on the target.
        new OtherSubscriptions(target, subscription)
                .runAndFindDamagedTable(() -> runAll(plan))
                .ifPresent(usage -> {
                    throw blocked(
                            plan.statements().stream()
                                    .filter(statement ->
                                            current.contains(statement.subject().id()))
                                    .filter(statement -> statement.root().kind() != Kind.TABLE && !isSkipped(statement))
                                    .findFirst()
                                    .orElse(plan.statements().get(0)),
                            "It would change table " + usage.relation() + ", which subscription "
                                    + Sql.literal(usage.subscription()) + " fills from another source.",
                            "Make the change by hand for this source's objects alone.");
                });
    }

    private void runAll(Differ.Plan plan) {
        createRoles(plan.statements());
        List<Differ.Obstacle> obstacles = new ArrayList<>(plan.obstacles());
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
            if (isSkipped(statement)) {
                skip(statement);
            } else if (!inTheWay.isEmpty()) {
                throw blockedBy(inTheWay, statement);
            } else {
                execute(statement);
            }
        }
        if (!obstacles.isEmpty()) {
            // These were reached through a parent table's statement.
            throw blockedBy(obstacles, plan.statements().get(0));
        }
    }

    PgtandemException blockedBy(Refusal refusal) {
        return blocked(
                refusal.statement,
                refusal.failure.explanation() + ".",
                refusal.failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)
                        ? "Grant our role on the target the privilege that is named, or run the statement there as a role that has it."
                        : "Remove the cause on the target; it is then retried.");
    }

    private PgtandemException blockedBy(List<Differ.Obstacle> obstacles, SchemaStatement statement) {
        return blocked(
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

    private PgtandemException blocked(SchemaStatement statement, String cause, String fix) {
        String skipId = skipId(statement);
        return FailureOrigin.ofDdl(skipId, Lsn.ZERO)
                .blocked(Problem.of(
                                "could not make a change of the source's schema on the target",
                                cause + "\nThe statement was: " + SqlText.of(statement.sql()),
                                canBeSkipped(statement)
                                        ? (fix.endsWith("\n") ? fix : fix + " ")
                                                + "Or run `pgtandem skip` to do without the statement."
                                        : fix.strip())
                        .at(null, skipId, null));
    }

    private boolean isSkipped(SchemaStatement statement) {
        return canBeSkipped(statement) && new SubscriptionStore(target).skipsDdl(subscription.id(), skipId(statement));
    }

    /** Rows are written by name. If a table or column did not get its name, they would go to whatever has that name. */
    private boolean canBeSkipped(SchemaStatement statement) {
        SchemaObject subject = statement.subject();
        Optional<String> name = wanted.find(subject.id()).map(SchemaObject::sqlName);
        return !Set.of(Kind.SCHEMA, Kind.TABLE, Kind.COLUMN).contains(subject.kind())
                || name.isEmpty()
                || name.equals(current.find(subject.id()).map(SchemaObject::sqlName));
    }

    /** The root's version is part of the id, so that a skip does not cover the same statement in a later change. */
    private String skipId(SchemaStatement statement) {
        String version = Optional.ofNullable(
                        reading.changes.written.get(statement.root().id()))
                .map(ListedObject::version)
                .orElse("");
        return DdlLog.SKIP_ID_PREFIX
                + Integer.toHexString((statement.subject().id() + version + statement.sql()).hashCode());
    }

    private void skip(SchemaStatement statement) {
        LOG.warn("skipped {}, as requested", SqlText.of(statement.sql()));
        // Recording the skip keeps the resulting difference from blocking a second time.
        subscription
                .state(target)
                .baseline()
                .recordSkip(Set.copyOf(
                        List.of(statement.subject().name(), statement.root().name())));
    }

    private void execute(SchemaStatement statement) {
        dialect.obstacle(statement.sql()).ifPresent(cause -> {
            throw blocked(statement, cause, "Make an equivalent change on the target.");
        });
        String sql = dialect.translate(statement.sql());
        LOG.debug("running {}", SqlText.of(sql));
        try {
            switch (statement.effect()) {
                case ANNOTATES -> target.execute(sql);
                case SETS_OWNER -> setOwner(statement.subject(), sql);
                case DEFINES -> define(statement, "DEFINITION", sql);
                case EVALUATES -> evaluate(statement, sql);
                case BUILDS_INDEX -> define(statement, "INDEX", sql);
                case CHECKS_FOREIGN_KEY -> checkForeignKey(statement, sql);
            }
        } catch (DatabaseException failure) {
            throw failure.isTransientOrDiskFull() ? failure : new Refusal(statement, failure);
        }
        executed.add(SqlText.of(sql).toString());
    }

    /**
     * The source converts between timestamp and timestamptz without a rewrite only in UTC, which is our own time zone. After
     * a rewrite, the table is copied again.
     */
    private void evaluate(SchemaStatement statement, String sql) {
        if (statement.subject().kind() == Kind.COLUMN
                && current.contains(statement.subject().id())) {
            define(statement, "CHECK CONSTRAINT", sql, "timezone");
        } else {
            define(statement, "CHECK CONSTRAINT", sql);
        }
    }

    /** Runs a statement as a step of this kind would be, so that no user's code gets our privileges. */
    private void define(SchemaStatement statement, String stepKind, String sql, String... ownSettings) {
        List<String> tables =
                statement.root().kind() == Kind.TABLE ? List.of(statement.root().sqlName()) : List.of();
        new CheckedDdl(target, subscription.id(), "ALTER TABLE", tables, sql, false)
                .runBypassingChecks(text -> new StepExecution(target, stepKind, text, ownSettings).run(), true);
    }

    /** A filter can leave a foreign key without its referenced rows. The key is then left out, as in a first copy. */
    private void checkForeignKey(SchemaStatement statement, String sql) {
        try {
            define(statement, "FK CONSTRAINT", sql);
        } catch (DatabaseException failure) {
            if (!failure.hasState("23503")
                    || subscription.state(target).filters().all().isEmpty()) {
                throw failure;
            }
            LOG.warn("left out, because a filter leaves referenced rows missing: {}", sql);
        }
    }

    private void setOwner(SchemaObject object, String sql) {
        String owner = object.text(Property.OWNER);
        String designation =
                sql.substring("ALTER ".length(), sql.length() - (" OWNER TO " + Sql.identifier(owner)).length());
        boolean superuser = "on".equals(target.driver().getParameterStatus("is_superuser"));
        target.execute(OwnedObject.alterOwnerScript(designation, object.schema(), owner, superuser));
    }

    /** CREATE ROLE leaves no trace in the database's catalog, so a role is created when an object first names it. */
    private void createRoles(List<SchemaStatement> statements) {
        Set<String> roles = new HashSet<>();
        for (SchemaStatement statement : statements) {
            reading.model.find(statement.subject().id()).ifPresent(object -> {
                object.find(Property.OWNER).ifPresent(roles::add);
                object.find(Property.ROLES)
                        .ifPresent(array -> ArrayText.strings(array).forEach(role -> role.ifPresent(roles::add)));
                object.properties().keySet().stream()
                        .filter(key -> key.startsWith(Property.GRANT))
                        .map(Property::granteeOf)
                        .forEach(roles::add);
            });
        }
        roles.remove("");
        if (subscription.settings().noOwner()) {
            CodeOwner codeOwner = new CodeOwner(source, target);
            if (roles.remove(codeOwner.name())) {
                codeOwner.createIfMissing();
            }
        }
        SchemaRoles.createNamed(() -> source, target, subscription, roles);
    }
}
