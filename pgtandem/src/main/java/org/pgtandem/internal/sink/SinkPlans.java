package org.pgtandem.internal.sink;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiFunction;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.schema.SchemaStatement;
import org.pgtandem.internal.target.ddl.Dialect;
import org.pgtandem.internal.target.ddl.PlanRunner;
import org.pgtandem.internal.target.ddl.PlanSubscriber;
import org.pgtandem.internal.target.ddl.TargetProperties;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;

/** Lets a sink run the differ's plans as a subscription does, without a source to ask. */
final class SinkPlans implements PlanSubscriber, PlanRunner.Origin {
    private static final String MISSING_ROLES =
            "SELECT name FROM unnest(?::name[]) name WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = name) ORDER BY 1";

    private final PgConnection target;
    private final String id;
    private final BiFunction<String, String, PgtandemException> blocking;
    private final PlanRunner runner;

    /** @param blocking makes the exception for a cause and its fix */
    SinkPlans(PgConnection target, String id, int sourceMajor, BiFunction<String, String, PgtandemException> blocking) {
        this.target = target;
        this.id = id;
        this.blocking = blocking;
        this.runner = new PlanRunner(target, this, new Dialect(sourceMajor, target.major()), this);
    }

    PlanRunner runner() {
        return runner;
    }

    /** Takes from an object what the target's version cannot have. */
    SchemaObject adapt(SchemaObject object) {
        return new TargetProperties(false, false, target.major()).adapt(object);
    }

    PgtandemException blockedBy(PlanRunner.Refusal refusal) {
        return blocked(refusal.statement, refusal.failure.explanation() + ".", "Remove the cause on the target.");
    }

    PgtandemException blocked(String cause, String fix) {
        return blocking.apply(cause, fix);
    }

    @Override
    public PgtandemException blocked(SchemaStatement statement, String cause, String fix) {
        return blocked(cause + "\nOn the target it takes: " + SqlText.of(statement.sql()), fix);
    }

    @Override
    public boolean skips(SchemaStatement statement) {
        return false;
    }

    @Override
    public String id() {
        return id;
    }

    @Override
    public void provideRoles(Set<String> roles) {
        List<String> missing = target.queryStrings(MISSING_ROLES, roles);
        if (!missing.isEmpty()) {
            throw blocked(
                    "The target has no role "
                            + Lists.abbreviate(
                                    missing.stream().map(Sql::readable).toList()) + ".",
                    "Create the source's roles there.");
        }
    }

    @Override
    public boolean filtersRows() {
        return false;
    }

    @Override
    public Optional<OtherSubscriptions.Usage> runAndFindDamagedTable(Runnable work) {
        work.run();
        return Optional.empty();
    }

    @Override
    public boolean tryDefer(SchemaStatement statement, List<SchemaStatement> later) {
        return false;
    }

    @Override
    public List<OtherSubscriptions.Usage> usagesOfTables(List<TargetName> tables) {
        return List.of();
    }
}
