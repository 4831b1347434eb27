package org.pgtandem.internal.target.ddl;

import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.schema.SchemaStatement;
import org.pgtandem.internal.target.schema.CodeOwner;
import org.pgtandem.internal.target.schema.SchemaRoles;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.StoredSubscription;

/** A subscription, which can ask its source for roles, and may share the target with others. */
record SubscriptionAsSubscriber(Supplier<PgConnection> source, PgConnection target, StoredSubscription subscription)
        implements PlanSubscriber {
    @Override
    public String id() {
        return subscription.id();
    }

    @Override
    public void provideRoles(Set<String> named) {
        Set<String> roles = new HashSet<>(named);
        if (roles.removeIf(role ->
                role.startsWith(CodeOwner.PREFIX) && subscription.settings().noOwner())) {
            new CodeOwner(source.get(), target).createIfMissing();
        }
        SchemaRoles.createNamed(source, target, subscription, roles);
    }

    @Override
    public boolean filtersRows() {
        return !subscription.state(target).filters().all().isEmpty();
    }

    @Override
    public Optional<OtherSubscriptions.Usage> runAndFindDamagedTable(Runnable work) {
        return new OtherSubscriptions(target, subscription).runAndFindDamagedTable(work);
    }

    @Override
    public boolean tryDefer(SchemaStatement statement, List<SchemaStatement> later) {
        return new DeferredIndexes(target, id()).tryDefer(statement, statement.sql(), later);
    }

    @Override
    public List<OtherSubscriptions.Usage> usagesOfTables(List<TargetName> tables) {
        return new OtherSubscriptions(target, subscription).usagesOfTables(tables);
    }
}
