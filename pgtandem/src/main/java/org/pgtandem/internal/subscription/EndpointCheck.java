package org.pgtandem.internal.subscription;

import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.source.Provisioner;
import org.pgtandem.internal.source.store.SourceRegistry;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.model.PgtandemException;

/**
 * Checks whether two databases really are a subscription's source and target. A restored copy of either database
 * contains the subscription's id too, and a command that is pointed at such a copy must not take the slot or anything
 * else from the originals.
 */
public final class EndpointCheck {
    private static final String ADDRESS = "SELECT " + DatabaseIdentity.KEY
            + " || '@' || concat(host(inet_server_addr()), ':', current_setting('port'))";

    private final CommandContext context;
    private final StoredSubscription subscription;
    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionState state;
    private final SourceRegistry registry;

    public EndpointCheck(
            CommandContext context, StoredSubscription subscription, PgConnection source, PgConnection target) {
        this.context = context;
        this.subscription = subscription;
        this.source = source;
        this.target = target;
        this.state = subscription.state(target);
        this.registry = new SourceRegistry(source, subscription.id());
    }

    /**
     * Records on the source that this target now uses the slot. Call this only after checking that the slot can
     * continue from the target's position.
     */
    void registerTarget() {
        Provisioner.of(context, source, subscription).registerIfMissing();
        registry.recordRun(
                context.target().toString(),
                target.queryString(ADDRESS),
                subscription.settings().keyless());
    }

    /**
     * Returns the description of the target that last used the slot, if the given target is only a copy of that target.
     */
    public Optional<String> originalTarget() {
        return registry.find()
                .filter(subscriber -> subscriber.isRegisteredHere() && subscriber.hasSlot())
                .filter(subscriber -> wasUsedByAnotherTarget(subscriber) || isReadByAnotherTarget())
                .map(SourceRegistry.Subscriber::target);
    }

    /**
     * Refuses to drop the subscription through a database that is not its source. There are two exceptions: the
     * database is the source after a pg_upgrade, or the source and the target are both copies.
     */
    public void requireSourceToDrop() {
        if (DatabaseIdentity.of(source).equals(subscription.source())) {
            return;
        }
        if (registry.find().isEmpty()) {
            subscription.requireSource(source);
        } else if (!isUpgraded() && isFirstTarget()) {
            throw PgtandemException.refused(
                    "the source is a copy of the one that subscription " + Sql.literal(subscription.name())
                            + " was made for",
                    null,
                    "To clean the copy, give only --source. To drop the subscription, give its own source.");
        }
    }

    /**
     * Returns whether a different target last used the slot. A restored dump is recognized by its database identity. A
     * physical copy has the same identity, and counts as a different target only if both its name and its address
     * differ: one server can have many names, and one name can lead to a new server after a failover.
     */
    private boolean wasUsedByAnotherTarget(SourceRegistry.Subscriber subscriber) {
        return subscriber
                .targetServer()
                .map(last -> !last.startsWith(DatabaseIdentity.of(target).key() + "@")
                        || (!last.equals(target.queryString(ADDRESS))
                                && !subscriber.target().equals(context.target().toString())))
                .orElseGet(() -> !isFirstTarget());
    }

    /**
     * Returns whether another target is reading the slot. The caller holds this target's leader lock, so an active
     * reader that is past this target's position must belong to another target.
     */
    private boolean isReadByAnotherTarget() {
        return subscription.phase() == StoredSubscription.Phase.RUNNING
                && source.queryBoolean(
                        "SELECT active AND confirmed_flush_lsn > ?::pg_lsn FROM pg_replication_slots WHERE slot_name = ?",
                        state.parked().receivedPosition().toString(),
                        subscription.objectName());
    }

    private boolean isFirstTarget() {
        return target.queryBoolean(
                "SELECT target_system || '/' || target_database = " + DatabaseIdentity.KEY
                        + " FROM pgtandem.subscription WHERE id = ?",
                subscription.id());
    }

    /**
     * Returns whether the source is the result of a pg_upgrade, which changes the system identifier but preserves the
     * tables' OIDs. A database created from a template preserves both, and a restored dump preserves neither.
     */
    private boolean isUpgraded() {
        List<StoredTable> tables = state.tables().all();
        return !DatabaseIdentity.of(source)
                        .system()
                        .equals(subscription.source().system())
                && source.queryBoolean(
                        "SELECT bool_and(to_regclass(name) = oid) FROM unnest(?::text[], ?::oid[]) stored (name, oid)",
                        tables.stream().map(table -> table.name().sql()).toList(),
                        tables.stream().map(StoredTable::oid).toList());
    }
}
