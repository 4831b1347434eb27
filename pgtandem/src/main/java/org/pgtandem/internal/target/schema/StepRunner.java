package org.pgtandem.internal.target.schema;

import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.pg.storage.UserEventTriggers;
import org.pgtandem.internal.target.constraints.ReplicatedConstraints;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.constraints.ViolatedChecks;
import org.pgtandem.internal.target.extension.ExtensionData;
import org.pgtandem.internal.target.store.PendingIndex;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StepStore;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs schema steps on the target. Each step commits together with the deletion of its stored row, so it takes effect
 * only once.
 */
public final class StepRunner {
    private static final Logger LOG = LoggerFactory.getLogger(StepRunner.class);

    /**
     * How many definitions run in one transaction. Each new table holds a few locks until the transaction ends, and the
     * server has room for only some thousands.
     */
    private static final int DEFINITIONS_AT_ONCE = 100;

    private static final String[] ALREADY_EXISTS = {"42P06", "42P07", "42710", "42723"};

    /**
     * The SQLSTATEs that say a key already exists. They include a second primary key, and an index that a constraint
     * already uses.
     */
    private static final String[] KEY_ALREADY_EXISTS = {"42P07", "42710", "42P16", "55000"};

    /** Kinds that only a superuser can create, and that hold no data. */
    private static final Set<String> FOR_SUPERUSERS = Set.of(
            "EVENT TRIGGER",
            "FOREIGN DATA WRAPPER",
            "ACCESS METHOD",
            "OPERATOR CLASS",
            "OPERATOR FAMILY",
            "PROCEDURAL LANGUAGE",
            "TEXT SEARCH PARSER",
            "TEXT SEARCH TEMPLATE",
            "SHELL TYPE",
            "TRANSFORM",
            "CAST");

    /**
     * Matches the functions and base types that only a superuser can create. The server reports the missing privilege
     * before it checks whether the object already exists.
     */
    private static final Pattern DEFINITION_FOR_SUPERUSERS = Pattern.compile(
            "\\ACREATE (?:FUNCTION|PROCEDURE|TYPE) .*\\n    (?:INTERNALLENGTH |LANGUAGE (?:(?:c|internal|pl\\w+u)\\b|.* LEAKPROOF))");

    /**
     * The kinds of step that create a foreign key, trigger or rule, or can affect one. Those objects may have to be
     * suspended.
     */
    private static final Set<String> SUSPENDABLE_KINDS = Set.of("FK CONSTRAINT", "TRIGGER", "RULE", "TABLE ATTACH");

    private final PgConnection target;
    private final String id;
    private final StepStore store;
    private final SuspendedConstraints suspended;
    private final ReplicatedConstraints replicatedConstraints;
    private final ViolatedChecks checks;

    public StepRunner(PgConnection target, String id) {
        this.target = target;
        this.id = id;
        this.store = new SubscriptionState(target, id).steps();
        this.suspended = new SuspendedConstraints(target, id);
        this.replicatedConstraints = new ReplicatedConstraints(target, id);
        this.checks = new ViolatedChecks(target, id);
    }

    /** Runs the steps that must precede the loading of rows. */
    public void createDefinitions(Supplier<PgConnection> source) {
        for (List<SchemaStep> batch : Lists.split(store.definitions(), DEFINITIONS_AT_ONCE)) {
            target.inTransaction(() -> define(batch, source));
        }
    }

    /** Runs steps of the definition stage in the open transaction. */
    public void define(List<SchemaStep> steps, Supplier<PgConnection> source) {
        steps.forEach(step -> runOnce(step, () -> define(step, source)));
    }

    public void runInOpenTransaction(SchemaStep step) {
        runOnce(step, () -> execute(step, step.script()));
    }

    /** Runs the preamble and then the step's script, in a transaction of their own. */
    public void run(SchemaStep step, String preamble) {
        run(step, () -> {
            target.execute(preamble);
            execute(step, step.script());
        });
    }

    public void run(SchemaStep step, Runnable work) {
        target.inTransaction(() -> runOnce(step, work));
    }

    private void runOnce(SchemaStep step, Runnable work) {
        try {
            if (step.kind().equals(SchemaStep.NEW_INDEX)) {
                new PendingIndex(target, id, step).takeOver();
            }
            if (store.tryDelete(step)) {
                UserEventTriggers.withoutReplicated(target, work);
            }
        } catch (DatabaseException failure) {
            if (failure.isTransientOrDiskFull()) {
                throw failure;
            }
            throw new PgtandemException(
                    PgtandemException.Kind.BLOCKED,
                    Failures.describe("create " + step + " on the target", failure),
                    failure);
        }
    }

    private void define(SchemaStep step, Supplier<PgConnection> source) {
        switch (step.kind()) {
            case SchemaStep.USER_MAPPING -> execute(step, userMapping(source.get(), step.name()));
            case SchemaStep.CODE_OWNER -> new CodeOwner(source.get(), target).grantAll();
            case "TABLE" -> execute(step, withoutUnloggedParent(step.script()));
            case "EXTENSION" -> {
                execute(step, step.script());
                // Copy the extension's rows now, since a later definition may need them. A geography column, for
                // example, needs its spatial reference system.
                new ExtensionData(source.get(), target, new SubscriptionStore(target).withId(id)).copyEarly();
            }
            default -> execute(step, step.script());
        }
    }

    /**
     * Removes UNLOGGED from a partitioned table's definition, where PostgreSQL 18 rejects it and earlier versions
     * ignore it. A step that an earlier release of pgtandem stored was not translated for the target's version.
     */
    private String withoutUnloggedParent(String script) {
        return target.major() >= 18 && script.contains("\nPARTITION BY ")
                ? script.replaceFirst("(?m)^CREATE UNLOGGED TABLE ", "CREATE TABLE ")
                : script;
    }

    private void execute(SchemaStep step, String script) {
        if (step.kind().equals(SchemaStep.NEW_INDEX)) {
            PendingIndex index = new PendingIndex(target, id, step);
            index.replaceUnlessValid(new StepExecution(target, "INDEX", index.definition())::run);
            index.commentStatement().ifPresent(target::execute);
        } else if (step.stage() != SchemaStep.Stage.DEFINITION && canActOnRows(step, script)) {
            executeBypassingChecks(step, script);
        } else {
            executeAndSuspend(step, script);
        }
    }

    /**
     * Runs a step, and if a CHECK constraint does not match, bypasses it and retries. A new partition has its parent's
     * constraints as the source defines them, but the parent's may be bypassed on the target.
     */
    private void executeBypassingChecks(SchemaStep step, String script) {
        List<String> words = ReplicatedConstraints.wordsOf(script);
        Runnable work = () -> replicatedConstraints.runDdl(words, () -> executeAndSuspend(step, script));
        try {
            target.inSavepoint(work);
        } catch (DatabaseException failure) {
            if (!ViolatedChecks.isInheritanceMismatch(failure) || !checks.bypassSameNamed(words)) {
                throw failure;
            }
            work.run();
        }
    }

    /**
     * Returns whether the step can create a constraint that restricts replicated rows, or a trigger or rule that fires
     * for them.
     */
    private static boolean canActOnRows(SchemaStep step, String script) {
        return switch (step.kind()) {
            case "CHECK CONSTRAINT", "TABLE ATTACH" -> true;
            case "CONSTRAINT" -> script.contains(" NOT VALID");
            case "TRIGGER", "RULE" -> script.contains(" ENABLE ") || script.contains(" DISABLE ");
            default -> false;
        };
    }

    private void executeAndSuspend(SchemaStep step, String script) {
        boolean suspendable = SUSPENDABLE_KINDS.contains(step.kind())
                || (step.kind().equals("COMMENT") && step.name().startsWith("CONSTRAINT "));
        if (!suspendable || !suspended.isActive()) {
            create(step, script);
        } else if (!step.kind().equals("FK CONSTRAINT")) {
            suspended.withRestored(script, () -> create(step, script));
        } else if (store.tryDeleteValidationOf(step)) {
            suspended.suspendAsValid(() -> create(step, script));
        } else {
            create(step, script);
            suspended.suspend();
        }
    }

    private void create(SchemaStep step, String script) {
        boolean createsReplicatedTable =
                step.stage() == SchemaStep.Stage.DEFINITION && !step.tables().isEmpty();
        if (createsReplicatedTable) {
            new StepExecution(target, step, script).run();
        } else if (step.kind().equals("EXTENSION") && CloudProviders.isExtension(step.name())) {
            if (!tryExecute(step, script, "42", "0A000", "58P01", DatabaseException.UNDEFINED_SCHEMA)) {
                LOG.warn("left out {}, which belongs to the source's provider", step);
            }
        } else if (step.kind().equals("ACL") && step.name().equals("SCHEMA public")) {
            runPermittedGrants(step, script);
        } else if (concernsPublicSchemaOrExtension(step)) {
            if (!tryExecute(step, script, DatabaseException.INSUFFICIENT_PRIVILEGE, "42P06", "42704", "2BP01")) {
                LOG.warn("left {} as it is on the target, where it is in use or our role may not change it", step);
            }
        } else if (step.kind().equals("SCHEMA") && isSchemaOwnedByOurRole(step.name())) {
            new StepExecution(target, step, script.replaceFirst("^CREATE SCHEMA ", "CREATE SCHEMA IF NOT EXISTS "))
                    .run();
        } else if (mayNeedSuperuser(step)) {
            if (!tryExecute(
                    step, script, DatabaseException.INSUFFICIENT_PRIVILEGE, "42710", "42704", "42723", "42883")) {
                LOG.warn("left out {}: the target has it already, or our role there may not create it", step);
            }
        } else if (!tryExecute(step, script, step.kind().equals("CONSTRAINT") ? KEY_ALREADY_EXISTS : ALREADY_EXISTS)) {
            LOG.warn("the target already has {}; it is kept as it is", step);
        }
    }

    /**
     * Runs the script in a savepoint. Returns false, with nothing changed, if it fails with one of the given SQLSTATEs.
     */
    private boolean tryExecute(SchemaStep step, String script, String... toleratedStates) {
        try {
            target.inSavepoint(new StepExecution(target, step, script)::run);
            return true;
        } catch (DatabaseException failure) {
            if (failure.hasState(toleratedStates)) {
                return false;
            }
            throw failure;
        }
    }

    /**
     * Runs each statement separately, and skips those that are refused. Our role may have the grant option on a schema
     * that it does not own, and cannot grant that option to itself.
     */
    private void runPermittedGrants(SchemaStep step, String script) {
        for (String statement : script.split("(?<=;)\n", -1)) {
            if (!tryExecute(step, statement, DatabaseException.INSUFFICIENT_PRIVILEGE, "0LP01", "42704")) {
                LOG.warn("left out, because our role on the target may not run it: {}", statement.strip());
            }
        }
    }

    /**
     * Returns whether the schema already exists and belongs to our role. {@code check} asks an administrator to create
     * it that way in order to install an extension there. The step must still set the schema's owner.
     */
    private boolean isSchemaOwnedByOurRole(String schema) {
        return target.queryBoolean(
                "SELECT true FROM pg_namespace n JOIN pg_roles r ON r.oid = nspowner WHERE nspname = ?::name AND rolname = current_user AND NOT rolsuper",
                schema);
    }

    /**
     * Returns whether the step may need a superuser, and so may be skipped if it is refused. That includes privileges
     * on a function, which may have been skipped itself or be built in. A step that grants in another role's name is
     * not included, because its refusal must block.
     */
    private static boolean mayNeedSuperuser(SchemaStep step) {
        return FOR_SUPERUSERS.contains(step.kind())
                || step.kind().equals("COMMENT")
                || DEFINITION_FOR_SUPERUSERS.matcher(step.script()).find()
                || (step.kind().equals("ACL")
                        && step.name().matches("(?s)(FUNCTION|PROCEDURE|FOREIGN DATA WRAPPER) .*")
                        && !step.script().contains("\nSET ROLE "));
    }

    private static boolean concernsPublicSchemaOrExtension(SchemaStep step) {
        return (step.kind().equals("SCHEMA") && step.name().equals("public"))
                || step.name().equals("SCHEMA public")
                || step.name().startsWith("EXTENSION ");
    }

    private static String userMapping(PgConnection source, String name) {
        return source.queryFirst("""
                SELECT format('CREATE USER MAPPING FOR %I SERVER %I', usename, srvname) || coalesce(
                    ' OPTIONS (' || (SELECT string_agg(format('%I %L', option_name, option_value), ', ') FROM pg_options_to_table(umoptions)) || ')', '')
                FROM pg_user_mappings WHERE format('USER MAPPING %s SERVER %s', usename, srvname) = ?
                """, row -> row.text(1), name).orElse("");
    }
}
