package org.pgtandem.schema;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import java.util.List;
import org.pgtandem.connect.Both;
import org.pgtandem.connect.Database;
import org.pgtandem.schema.SchemaObjects.Found;
import org.pgtandem.state.HeldBack;
import org.pgtandem.state.StoredSubscription;

/** Carries those changes that no trigger has recorded and that are safe to make late: owners, the mark that CLUSTER leaves, event triggers, and what is held back. */
final class DriftRepair {
    private static final String CLUSTERED = "clustered on";
    private static final String EVENT_TRIGGER = "event trigger";
    private static final String EVENT_TRIGGER_DEFINITION = """
            SELECT format('CREATE EVENT TRIGGER %I ON %I %s EXECUTE FUNCTION %s; ALTER EVENT TRIGGER %1$I %5$s', evtname, evtevent,
                (SELECT 'WHEN TAG IN (' || string_agg(quote_literal(tag), ', ') || ')' FROM unnest(evttags) tag), evtfoid::regprocedure,
                CASE evtenabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE' END)
            FROM pg_event_trigger WHERE oid = ?::oid
            """;

    private final Database source;
    private final Database target;
    private final StoredSubscription subscription;
    private final List<Found> reassigned;
    private final List<Definition> clustered;
    private final List<Mismatch> eventTriggers;
    private final List<Mismatch> held;

    DriftRepair(Both<Database> sides, StoredSubscription subscription, CarriedObjects carried, List<Mismatch> drifted) {
        this.source = sides.source();
        this.target = sides.target();
        this.subscription = subscription;
        this.reassigned = drifted.stream()
                .filter(mismatch -> mismatch.properties().contains("owner"))
                .map(mismatch -> requireNonNull(carried.all().get(mismatch.object())))
                .toList();
        this.clustered = drifted.stream()
                .filter(mismatch -> mismatch.properties().contains(CLUSTERED))
                .map(Mismatch::either)
                .toList();
        this.eventTriggers = drifted.stream()
                .filter(mismatch -> mismatch.either().type().equals(EVENT_TRIGGER))
                .toList();
        this.held = !subscription.settings().capturesDdl() && heldBack().isOn() ? drifted : List.of();
    }

    boolean hasWork() {
        return !reassigned.isEmpty() || !clustered.isEmpty() || !eventTriggers.isEmpty() || !held.isEmpty();
    }

    /** Call inside a transaction, with no DDL replayed since the source was read. */
    void run() {
        Roles.createNamed(
                () -> source,
                target,
                subscription,
                reassigned.stream().map(Found::owner).collect(toSet()));
        SchemaObjects.giveOwners(target, reassigned);
        for (Definition relation : clustered) {
            String index = relation.properties().get(CLUSTERED);
            target.tryInSavepoint(
                    "ALTER " + SchemaObjects.keyword(relation.type()) + " " + relation.name()
                            + (index == null ? " SET WITHOUT CLUSTER" : " CLUSTER ON " + index),
                    "42");
        }
        for (Mismatch trigger : eventTriggers) {
            target.tryInSavepoint("DROP " + trigger.identity(), "42");
            Definition original = trigger.original();
            if (original != null) {
                source.texts(EVENT_TRIGGER_DEFINITION, original.address().oid())
                        .forEach(definition -> target.tryInSavepoint(definition, "42"));
            }
        }
        if (!held.isEmpty()) {
            HeldObjects.follow(source, target, heldBack(), held);
        }
    }

    private HeldBack heldBack() {
        return new HeldBack(target, subscription.id());
    }
}
