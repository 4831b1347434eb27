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
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StepStore;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Carries steps out on the target, each in the transaction that strikes it off. */
public final class StepRunner {
    private static final Logger LOG = LoggerFactory.getLogger(StepRunner.class);

    /** Each new table holds a few locks until its transaction ends, and the server has room for some thousands. */
    private static final int DEFINITIONS_AT_ONCE = 100;

    private static final String[] ALREADY_THERE = {"42P06", "42P07", "42710", "42723"};

    /** Also a second primary key, or an index that a constraint uses already. */
    private static final String[] KEY_ALREADY_THERE = {"42P07", "42710", "42P16", "55000"};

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

    /** Nor can anybody else create such a function or a base type, and the server says so before it looks whether that exists. */
    private static final Pattern DEFINITION_FOR_SUPERUSERS = Pattern.compile(
            "\\ACREATE (?:FUNCTION|PROCEDURE|TYPE) .*\\n    (?:INTERNALLENGTH |LANGUAGE (?:(?:c|internal|pl\\w+u)\\b|.* LEAKPROOF))");

    /** Kinds that make a foreign key, trigger or rule, or can be about one. */
    private static final Set<String> ABOUT_HELD = Set.of("FK CONSTRAINT", "TRIGGER", "RULE", "TABLE ATTACH");

    private final PgConnection target;
    private final String id;
    private final StepStore store;
    private final SuspendedConstraints held;
    private final ReplicatedConstraints replicatedConstraints;
    private final ViolatedChecks checks;

    public StepRunner(PgConnection target, String id) {
        this.target = target;
        this.id = id;
        this.store = new SubscriptionState(target, id).steps();
        this.held = new SuspendedConstraints(target, id);
        this.replicatedConstraints = new ReplicatedConstraints(target, id);
        this.checks = new ViolatedChecks(target, id);
    }

    /** Creates all that must precede the rows. */
    public void createDefinitions(Supplier<PgConnection> source) {
        for (List<SchemaStep> some : Lists.split(store.definitions(), DEFINITIONS_AT_ONCE)) {
            target.inTransaction(() -> define(some, source));
        }
    }

    /** Runs definitions in the open transaction. */
    public void define(List<SchemaStep> steps, Supplier<PgConnection> source) {
        steps.forEach(step -> take(step, () -> define(step, source)));
    }

    public void runInOpenTransaction(SchemaStep step) {
        take(step, () -> execute(step, step.script()));
    }

    /** Runs a step whose script is all there is to it. */
    public void run(SchemaStep step, String preamble) {
        run(step, () -> {
            target.execute(preamble);
            execute(step, step.script());
        });
    }

    public void run(SchemaStep step, Runnable work) {
        target.inTransaction(() -> take(step, work));
    }

    private void take(SchemaStep step, Runnable work) {
        try {
            if (store.take(step)) {
                UserEventTriggers.withoutCarried(target, work);
            }
        } catch (DatabaseException failure) {
            if (failure.isPassing()) {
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
                // A later definition may need them, as a geography column needs its spatial reference system.
                new ExtensionData(source.get(), target, new SubscriptionStore(target).withId(id)).copyEarly();
            }
            default -> execute(step, step.script());
        }
    }

    /** A step that an earlier release stored was not translated for the target. The word has no effect in any version. */
    private String withoutUnloggedParent(String script) {
        return target.major() >= 18 && script.contains("\nPARTITION BY ")
                ? script.replaceFirst("(?m)^CREATE UNLOGGED TABLE ", "CREATE TABLE ")
                : script;
    }

    private void execute(SchemaStep step, String script) {
        if (step.stage() != SchemaStep.Stage.DEFINITION && canActOnRows(step, script)) {
            executePastChecks(step, script);
        } else {
            executeAmongHeld(step, script);
        }
    }

    /** A new partition has its parent's constraints as the source words them, and one of those may be set aside. */
    private void executePastChecks(SchemaStep step, String script) {
        List<String> words = ReplicatedConstraints.wordsOf(script);
        Runnable work = () -> replicatedConstraints.around(words, () -> executeAmongHeld(step, script));
        try {
            target.inSavepoint(work);
        } catch (DatabaseException failure) {
            if (!ViolatedChecks.isMismatch(failure) || !checks.setAsideNamesakes(words)) {
                throw failure;
            }
            work.run();
        }
    }

    /** Whether it can leave a constraint, or a trigger or rule that fires for replicas. */
    private static boolean canActOnRows(SchemaStep step, String script) {
        return switch (step.kind()) {
            case "CHECK CONSTRAINT", "TABLE ATTACH" -> true;
            case "CONSTRAINT" -> script.contains(" NOT VALID");
            case "TRIGGER", "RULE" -> script.contains(" ENABLE ") || script.contains(" DISABLE ");
            default -> false;
        };
    }

    private void executeAmongHeld(SchemaStep step, String script) {
        boolean aboutHeld = ABOUT_HELD.contains(step.kind())
                || (step.kind().equals("COMMENT") && step.name().startsWith("CONSTRAINT "));
        if (!aboutHeld || !held.isOn()) {
            create(step, script);
        } else if (!step.kind().equals("FK CONSTRAINT")) {
            held.lendTo(script, () -> create(step, script));
        } else if (store.takeValidationOf(step)) {
            held.takeAsValid(() -> create(step, script));
        } else {
            create(step, script);
            held.take();
        }
    }

    private void create(SchemaStep step, String script) {
        boolean createsReplicatedTable =
                step.stage() == SchemaStep.Stage.DEFINITION && !step.tables().isEmpty();
        if (createsReplicatedTable) {
            new StepExecution(target, step, script).run();
        } else if (step.kind().equals("EXTENSION") && CloudProviders.isExtension(step.name())) {
            if (!attempt(step, script, "42", "0A000", "58P01", DatabaseException.UNDEFINED_SCHEMA)) {
                LOG.warn("left out {}, which belongs to the source's provider", step);
            }
        } else if (step.kind().equals("ACL") && step.name().equals("SCHEMA public")) {
            grantAsFarAsWeMay(step, script);
        } else if (isAboutWhatTheTargetCameWith(step)) {
            if (!attempt(step, script, DatabaseException.INSUFFICIENT_PRIVILEGE, "42P06", "42704", "2BP01")) {
                LOG.warn("left {} as it is on the target, where it is in use or our role may not change it", step);
            }
        } else if (step.kind().equals("SCHEMA") && wasMadeForUs(step.name())) {
            new StepExecution(target, step, script.replaceFirst("^CREATE SCHEMA ", "CREATE SCHEMA IF NOT EXISTS "))
                    .run();
        } else if (mayTakeASuperuser(step)) {
            if (!attempt(step, script, DatabaseException.INSUFFICIENT_PRIVILEGE, "42710", "42704", "42723", "42883")) {
                LOG.warn("left out {}: the target has it already, or our role there may not create it", step);
            }
        } else if (!attempt(step, script, step.kind().equals("CONSTRAINT") ? KEY_ALREADY_THERE : ALREADY_THERE)) {
            LOG.warn("the target already has {}; it is kept as it is", step);
        }
    }

    /** Returns false, with nothing done, if it fails in one of the given ways. */
    private boolean attempt(SchemaStep step, String script, String... toleratedStates) {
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

    /** Our role may have the grant option on a schema that it does not own, and cannot grant that to itself. */
    private void grantAsFarAsWeMay(SchemaStep step, String script) {
        for (String statement : script.split("(?<=;)\n", -1)) {
            if (!attempt(step, statement, DatabaseException.INSUFFICIENT_PRIVILEGE, "0LP01", "42704")) {
                LOG.warn("left out, because our role on the target may not run it: {}", statement.strip());
            }
        }
    }

    /** As {@code check} asks of an administrator who is to put an extension there. It still needs its owner. */
    private boolean wasMadeForUs(String schema) {
        return target.queryBoolean(
                "SELECT true FROM pg_namespace n JOIN pg_roles r ON r.oid = nspowner WHERE nspname = ?::name AND rolname = current_user AND NOT rolsuper",
                schema);
    }

    /** A function's privileges may be those of one that was left out, or of the server's own. Only a grantor's refusal must block. */
    private static boolean mayTakeASuperuser(SchemaStep step) {
        return FOR_SUPERUSERS.contains(step.kind())
                || step.kind().equals("COMMENT")
                || DEFINITION_FOR_SUPERUSERS.matcher(step.script()).find()
                || (step.kind().equals("ACL")
                        && step.name().matches("(?s)(FUNCTION|PROCEDURE|FOREIGN DATA WRAPPER) .*")
                        && !step.script().contains("\nSET ROLE "));
    }

    private static boolean isAboutWhatTheTargetCameWith(SchemaStep step) {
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
