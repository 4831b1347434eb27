package org.pgtandem.internal.target.ddl;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.schema.SchemaStatement;
import org.pgtandem.internal.target.store.OtherSubscriptions;

/** The subscription or the sink for which a {@link PlanRunner} changes the target. */
public interface PlanSubscriber {
    /** Returns the id under which the target records the constraints that came from its source. */
    String id();

    /** Makes sure that the target has these roles, or throws. */
    void provideRoles(Set<String> roles);

    /** Whether a filter may leave a foreign key without its referenced rows. */
    boolean filtersRows();

    /** Runs the work, and returns a table that it has changed although another source fills it. */
    Optional<OtherSubscriptions.Usage> runAndFindDamagedTable(Runnable work);

    /**
     * Takes on a statement to run it in the background, and returns whether it has.
     *
     * @param later the statements that follow it in its plan
     */
    boolean tryDefer(SchemaStatement statement, List<SchemaStatement> later);

    /** Returns the other subscriptions that fill any of these tables. */
    List<OtherSubscriptions.Usage> usagesOfTables(List<TargetName> tables);
}
