package org.pgtandem.internal.target.schema;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.ObjectTypes;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.target.schema.SchemaObjects.ListedObject;
import org.pgtandem.internal.target.store.StoredSubscription;

/**
 * Applies the schema changes that the stream has not delivered and that are safe to make late: owners, a sequence's
 * increment, the index that a table is clustered on, event triggers and some privileges. A change that fails remains a
 * difference.
 */
final class DriftRepair {
    private static final String EVENT_TRIGGER = "event trigger";
    private static final String EVENT_TRIGGER_DEFINITION = """
            SELECT format('CREATE EVENT TRIGGER %I ON %I %s EXECUTE FUNCTION %s; ALTER EVENT TRIGGER %1$I %5$s', evtname, evtevent,
                (SELECT 'WHEN TAG IN (' || string_agg(quote_literal(tag), ', ') || ')' FROM unnest(evttags) tag), evtfoid::regprocedure,
                CASE evtenabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE' END)
            FROM pg_event_trigger WHERE oid = ?::oid
            """;

    private final PgConnection source;
    private final PgConnection target;
    private final StoredSubscription subscription;
    private final List<ListedObject> reassigned;
    private final List<String> statements = new ArrayList<>();
    private final Set<String> roles = new HashSet<>();
    private final List<ObjectMismatch> eventTriggers;

    DriftRepair(
            BothSides<PgConnection> sides,
            StoredSubscription subscription,
            ExpectedObjects expected,
            List<ObjectMismatch> drifted) {
        this.source = sides.source();
        this.target = sides.target();
        this.subscription = subscription;
        this.reassigned = drifted.stream()
                .filter(mismatch -> mismatch.properties().contains("owner"))
                .map(mismatch -> requireNonNull(expected.all().get(mismatch.object())))
                .toList();
        reassigned.forEach(object -> roles.add(object.owner()));
        for (ObjectMismatch mismatch : drifted) {
            mismatch.properties().forEach(property -> plan(mismatch.definition(), property));
        }
        this.eventTriggers = drifted.stream()
                .filter(mismatch -> mismatch.definition().type().equals(EVENT_TRIGGER))
                .toList();
    }

    boolean hasWork() {
        return !reassigned.isEmpty() || !statements.isEmpty() || !eventTriggers.isEmpty();
    }

    /**
     * Applies the changes. Call inside a transaction, and only if no DDL has been replayed since the source was read.
     */
    void run() {
        SchemaRoles.createNamed(() -> source, target, subscription, roles);
        SchemaObjects.setOwners(target, reassigned);
        statements.forEach(statement -> target.tryInSavepoint(statement, "42", "22"));
        for (ObjectMismatch trigger : eventTriggers) {
            target.tryInSavepoint("DROP " + trigger.identity(), "42");
            ObjectDefinition original = trigger.onSource();
            if (original != null) {
                source.queryStrings(EVENT_TRIGGER_DEFINITION, original.address().oid())
                        .forEach(definition -> target.tryInSavepoint(definition, "42"));
            }
        }
    }

    private void plan(ObjectDefinition original, String property) {
        String value = original.properties().get(property);
        String alter = "ALTER " + ObjectTypes.keyword(original.type()) + " " + original.name();
        Matcher privilege = ObjectMatcher.PRIVILEGE.matcher(property);
        if (property.equals("clustered on")) {
            statements.add(alter + (value == null ? " SET WITHOUT CLUSTER" : " CLUSTER ON " + value));
        } else if (property.equals("increment")) {
            statements.add(alter + " INCREMENT " + value);
        } else if (privilege.matches()
                && subscription.settings().noOwner()
                && subscription.settings().capturesDdl()) {
            planPrivilege(original, privilege.group(1), privilege.group(2), value);
        }
    }

    /**
     * Plans the GRANT or REVOKE for a privilege that differs. Under {@code --no-owner} a new object has another owner
     * on the target, and so misses the default privileges of its owner on the source.
     */
    private void planPrivilege(ObjectDefinition object, String privilege, String role, @Nullable String state) {
        String kind = switch (object.type()) {
            case "table", "view", "materialized view", "foreign table" -> "TABLE";
            case "function", "procedure", "aggregate" -> "ROUTINE";
            case "sequence", "type", "schema" -> ObjectTypes.keyword(object.type());
            default -> "";
        };
        // A privilege that only the target has is revoked only from PUBLIC on a routine or type, where it is the
        // built-in default. Any other was granted on the target, and stays.
        boolean everyone = role.equals("PUBLIC");
        if (kind.isEmpty() || (state == null && !(everyone && (kind.equals("ROUTINE") || kind.equals("TYPE"))))) {
            return;
        }
        String what = privilege + " ON " + kind + " " + object.name();
        String grantee = everyone ? role : Sql.identifier(role);
        statements.add(
                state == null
                        ? "REVOKE " + what + " FROM " + grantee
                        : "GRANT " + what + " TO " + grantee + (state.endsWith("option") ? " WITH GRANT OPTION" : ""));
        if (!everyone) {
            roles.add(role);
        }
    }
}
