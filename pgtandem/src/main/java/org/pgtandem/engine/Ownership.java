package org.pgtandem.engine;

import java.util.List;
import java.util.Optional;
import org.pgtandem.catalog.ServerIdentity;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Sql;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.source.Ledger;
import org.pgtandem.state.Context;
import org.pgtandem.state.ParkStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.StoredTable;
import org.pgtandem.state.TableStore;

/**
 * Whether two databases are the ones that a subscription runs between. A restored copy of either has the subscription's
 * id, and a command that is given one must not take anything from the originals.
 */
final class Ownership {
    private static final String ADDRESS = "SELECT " + ServerIdentity.KEY
            + " || '@' || concat(host(inet_server_addr()), ':', current_setting('port'))";

    private final Context context;
    private final StoredSubscription subscription;
    private final Database source;
    private final Database target;
    private final Ledger ledger;

    Ownership(Context context, StoredSubscription subscription, Database source, Database target) {
        this.context = context;
        this.subscription = subscription;
        this.source = source;
        this.target = target;
        this.ledger = new Ledger(source, subscription.id());
    }

    /** Tells the source that this target has the slot now. Call once the stream is known to go on from its position. */
    void claim() {
        Setup.registerIfForgotten(context, subscription, source);
        ledger.noteRun(
                context.target().toString(),
                target.text(ADDRESS),
                subscription.settings().keyless());
    }

    /** The words that named the target which last used the slot, if the given target is only a copy of that one. */
    Optional<String> originalTarget() {
        return ledger.find()
                .filter(subscriber -> subscriber.isOwn() && subscriber.hasSlot())
                .filter(subscriber -> isElsewhere(subscriber) || isReadByAnother())
                .map(Ledger.Subscriber::target);
    }

    /**
     * Refuses a source that is not the subscription's, unless that one has become this one by pg_upgrade, or both databases
     * are copies.
     */
    void requireSourceToDrop() {
        if (ServerIdentity.of(source).equals(subscription.source())) {
            return;
        }
        if (ledger.find().isEmpty()) {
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
     * A restored dump has another identity. A physical copy has the same, and counts as another target only if both its name
     * and its address differ: one server can have many names, and one name can lead to a new server after a failover.
     */
    private boolean isElsewhere(Ledger.Subscriber subscriber) {
        return subscriber
                .targetServer()
                .map(last -> !last.startsWith(ServerIdentity.of(target).key() + "@")
                        || (!last.equals(target.text(ADDRESS))
                                && !subscriber.target().equals(context.target().toString())))
                .orElseGet(() -> !isFirstTarget());
    }

    /** The caller holds the right to run on this target, so a reader that is past our position is not this target's. */
    private boolean isReadByAnother() {
        return subscription.phase() == StoredSubscription.Phase.RUNNING
                && source.holds(
                        "SELECT active AND confirmed_flush_lsn > ?::pg_lsn FROM pg_replication_slots WHERE slot_name = ?",
                        new ParkStore(target, subscription.id()).received().toString(),
                        subscription.objectName());
    }

    private boolean isFirstTarget() {
        return target.holds(
                "SELECT target_system || '/' || target_database = " + ServerIdentity.KEY
                        + " FROM pgtandem.subscription WHERE id = ?",
                subscription.id());
    }

    /** pg_upgrade gives the cluster a new identifier and keeps the tables' OIDs. A template keeps both, and a dump neither. */
    private boolean isUpgraded() {
        List<StoredTable> tables = new TableStore(target, subscription.id()).all();
        return !ServerIdentity.of(source).system().equals(subscription.source().system())
                && source.holds(
                        "SELECT bool_and(to_regclass(name) = oid) FROM unnest(?::text[], ?::oid[]) stored (name, oid)",
                        tables.stream().map(table -> table.name().sql()).toList(),
                        tables.stream().map(StoredTable::oid).toList());
    }
}
