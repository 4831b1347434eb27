package org.pgtandem.internal.target.ddl;

import static java.util.stream.Collectors.toSet;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.schema.Differ;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.Rebase;
import org.pgtandem.internal.schema.SchemaDelta;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.schema.SchemaStatement;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.RelationInfo;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.model.PgtandemException;

/**
 * Makes a command's change on the target from the definitions that the trigger has logged. Nothing here depends on the
 * session in which the command ran.
 */
final class DeltaReplay implements PlanRunner.Origin {
    private final PgConnection target;
    private final StoredSubscription subscription;
    private final DdlCommand command;
    private final RunAsRole runAsRole;
    private final PlanRunner runner;
    private final Counterparts counterparts;
    private final SchemaDelta logged;

    /** The roots under the names that the target may have them by. */
    private final List<SchemaObject> lookedUp;

    /** The part of the logged change that is replicated. */
    private final SchemaDelta delta;

    private final boolean isWhole;
    private boolean restartsSequences;

    DeltaReplay(ReplayContext context, SchemaDelta logged) {
        this.target = context.target();
        this.subscription = context.subscription();
        this.command = context.command();
        this.runAsRole = context.runAsRole();
        this.runner = new PlanRunner(context.source(), target, subscription, context.dialect(), this);
        this.logged = logged;
        this.lookedUp = Counterparts.toLookUp(logged);
        this.counterparts = new Counterparts(target, lookedUp, command.droppedRoutines());
        SchemaDelta replicated = UnreplicatedObjects.takeOut(logged, context, counterparts);
        this.isWhole = replicated.ids().equals(logged.ids());
        this.delta = replicated.map(new TargetProperties(subscription.settings(), target.major())::adapt);
    }

    /** Returns a text that is the same for each subscription that makes the same change. */
    String key() {
        return delta.ids().toString();
    }

    /** Whether every object of the change is replicated, so that the statement's text names nothing else. */
    boolean isWhole() {
        return isWhole;
    }

    boolean isEmpty() {
        return delta.objects().findAny().isEmpty();
    }

    /** Whether the statement's text may do more than the definitions tell. They omit the triggers of foreign keys. */
    boolean mayMissSomething() {
        return delta.exceedsTheDiffer()
                || (command.tag().matches("ALTER .*|COMMENT") && logged.showsNoChange())
                || command.text()
                        .filter(text -> text.contains("trigger", "all"))
                        .isPresent();
    }

    /**
     * Whether our role must not make the change for the command's role. That role was allowed to change the source's objects,
     * which proves nothing about those that have other owners on the target. And an object that we cannot give to a cloud
     * provider's role would stay ours.
     */
    boolean needsItsRole() {
        return !command.sessionContext().superuser()
                && !subscription.settings().noOwner()
                && (lookedUp.stream()
                                .filter(root -> delta.before().contains(root.id())
                                        || delta.after().contains(root.id()))
                                .anyMatch(counterparts::hasOtherOwner)
                        || logged.changedRoles().anyMatch(CloudProviders::isRole));
    }

    /**
     * Whether an object that is made from its definition would be printed in other words than the source's, although it
     * means the same. That does not justify building a large table's index in the foreground.
     */
    boolean mayChangeWords() {
        return delta.mayChangeWords()
                && !(command.is("CREATE INDEX")
                        && delta.after().roots().stream()
                                .anyMatch(new DeferredIndexes(target, subscription.id())::isLarge));
    }

    /** Whether the target has the new definitions and types of the change. Call after the statement has run instead. */
    boolean isOnTarget() {
        SchemaDelta made = new SchemaDelta(SchemaModel.EMPTY, delta.after());
        SchemaModel current = new Counterparts(target, made.after().roots(), Map.of())
                .rebase(target, made)
                .current();
        return delta.redefined()
                .allMatch(now -> current.find(now.id())
                        .filter(found ->
                                found.hasSameText(now, Property.DEFINITION) && found.hasSameText(now, Property.TYPE))
                        .isPresent());
    }

    /** Whether the command alters an object that the target lacks, of which the definitions have only a part. */
    boolean altersWhatIsMissing() {
        return command.tag().matches("(CREATE|ALTER) .*")
                && delta.before().roots().stream()
                        .anyMatch(root -> delta.after().contains(root.id()) && !counterparts.has(root.id()));
    }

    /** Whether the command changes an enum. From version 17, a new enum's new label is usable only if no savepoint was. */
    boolean changesEnum() {
        return !command.isDrop() && delta.after().roots().stream().anyMatch(root -> root.kind() == Kind.ENUM);
    }

    /** Blocks if the change would take or overwrite something that only the target has. */
    void requireNoObstacle() {
        Rebase rebase = counterparts.rebase(target, delta);
        requireNoClash(rebase.current());
        runner.permitted(runner.plan(rebase.current(), rebase.wanted()));
    }

    /** Makes the change. The caller must roll back if this throws. */
    void run(boolean recoverable) {
        Rebase rebase = counterparts.rebase(target, delta);
        requireNoClash(rebase.current());
        // A role that has been renamed has no privilege to revoke under its new name, so this must not wait for a
        // statement.
        runner.createRoles(delta.changedRoles().collect(toSet()));
        Differ.Plan plan = runner.plan(rebase.current(), rebase.wanted());
        runner.run(restartsSequences ? withRestarts(plan) : plan, recoverable);
        if (!subscription.settings().noPrivileges() && !subscription.settings().noOwner()) {
            NewRootPrivileges.correct(target, runner, delta, recoverable);
        }
        restoreForeignKeysOfDetached();
    }

    /** Adapts the next plan to a refusal. Returns whether that may now succeed. */
    boolean adaptTo(PlanRunner.Refusal refusal) {
        if (refusal.statement.root().kind() == Kind.SEQUENCE && !restartsSequences) {
            restartsSequences = true;
            return true;
        }
        return runner.noteIfEmpty(refusal);
    }

    PgtandemException blockedBy(PlanRunner.Refusal refusal) {
        return runner.blockedBy(refusal);
    }

    @Override
    public boolean skips(SchemaStatement statement) {
        return false;
    }

    @Override
    public PgtandemException blocked(SchemaStatement statement, String cause, String fix) {
        return command.blocked(
                "could not replay " + command.tag() + " on the target, at " + command.commit(),
                cause + "\nOn the target it takes: " + SqlText.of(statement.sql()),
                (fix.endsWith("\n") ? fix : fix + " ") + "Or make the change by hand");
    }

    @Override
    public void run(String script, Runnable asOurRole) {
        runAsRole.runDefinitions(script, asOurRole);
    }

    /** The target may have a new object already. That is no clash if a user has merely made the change ahead of time. */
    private void requireNoClash(SchemaModel current) {
        delta.added()
                .filter(now -> current.find(now.id())
                        .filter(own -> Counterparts.isReplaceable(own)
                                ? own.differsFrom(now, Property.DEFINITION)
                                : own.kind() == Kind.COLUMN
                                        && !own.has(Property.GENERATED)
                                        && current.parentOf(own).kind() == Kind.TABLE
                                        && !command.nested()
                                        && ColumnValues.wereWritten(target, current.parentOf(own), own))
                        .isPresent())
                .findFirst()
                .ifPresent(object -> {
                    throw command.blocked(
                            "the target has its own " + current.describe(object),
                            "The source now has the same name, with another definition or other values.",
                            "Rename or drop the target's; the source's is then created. Or let the source's take its place,");
                });
    }

    /** A sequence's new bounds must include its value, and the target's may be ahead of or behind the source's. */
    private Differ.Plan withRestarts(Differ.Plan plan) {
        return new Differ.Plan(
                plan.statements().stream()
                        .map(statement -> Optional.ofNullable(command.relations()
                                        .get(statement.root().id().oid()))
                                .flatMap(RelationInfo::sequenceValue)
                                .filter(unused -> statement
                                        .sql()
                                        .endsWith(statement.root().text(Property.DEFINITION)))
                                .map(value -> statement.withSql(statement.sql() + " RESTART " + value))
                                .orElse(statement))
                        .toList(),
                plan.obstacles());
    }

    /** Versions 13 and 14 drop a detached partition's foreign key to a partitioned table, and later ones keep it. */
    private void restoreForeignKeysOfDetached() {
        if (target.major() < 15 && delta.removed().anyMatch(object -> object.kind() == Kind.INHERITANCE)) {
            SchemaDelta keys = new SchemaDelta(delta.after().without(SchemaObject::isForeignKey), delta.after());
            Rebase rebase = counterparts.rebase(target, keys);
            runner.run(runner.plan(rebase.current(), rebase.wanted()), true);
        }
    }
}
