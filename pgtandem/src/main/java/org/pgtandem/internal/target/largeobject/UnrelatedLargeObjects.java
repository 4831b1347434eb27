package org.pgtandem.internal.target.largeobject;

import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.target.globals.RoleUses;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.Problem;

/**
 * Identifies the large objects of a new primary's other users, which a reverse subscription does not copy.
 *
 * <p>Only an object's owner shows whom it belongs to, and omitting one of the application's objects would lose data. So
 * an object counts as unrelated only if its owner was used by other users at the cutover, has nothing in the old
 * primary's database, and cannot write to a replicated table.
 */
public final class UnrelatedLargeObjects {
    private static final String REVERSE_SUBSCRIPTIONS =
            " WHERE shared_database AND source_system = ? AND source_database = ?::oid";

    private static final String NOT_WRITERS = """
            SELECT rolname FROM pg_roles r WHERE rolname = ANY (?::name[]) AND NOT EXISTS (
                SELECT FROM (SELECT oid FROM pg_roles WHERE pg_has_role(r.oid, oid, 'MEMBER') OFFSET 0) acting,
                    unnest(?::oid[]) leaf LEFT JOIN pg_partition_ancestors(leaf) ON true
                WHERE has_any_column_privilege(acting.oid, coalesce(relid::oid, leaf), 'INSERT, UPDATE'))
            """;

    private final PgConnection source;
    private final Set<String> owners;

    public UnrelatedLargeObjects(PgConnection source, PgConnection target) {
        this.source = source;
        this.owners = findOwners(source, target);
    }

    /**
     * Returns whether the object belongs to other users. Call only for an object that the target lacks: one that the
     * target has must be kept equal, whoever owns it.
     */
    public boolean contains(LargeObjectDigest object) {
        return owners.contains(object.acl().owner());
    }

    /** Returns a warning that names the owners whose objects are not copied, or empty if there are none. */
    public Optional<Problem> warning() {
        List<String> names = source
                .queryStrings(
                        "SELECT rolname FROM pg_roles WHERE rolname = ANY (?::name[]) AND oid IN (SELECT lomowner FROM pg_largeobject_metadata) ORDER BY 1",
                        owners)
                .stream()
                .map(Sql::readable)
                .toList();
        return names.isEmpty()
                ? Optional.empty()
                : Optional.of(Problem.of(
                        "the large objects of these roles stay on the source: " + Lists.abbreviate(names),
                        "They serve its other users, and cannot write to a replicated table.",
                        "If the application needs one, give it to the application's role before the failback."));
    }

    private static Set<String> findOwners(PgConnection source, PgConnection target) {
        if (!OwnSchema.TARGET_FORMAT.exists(target)) {
            return Set.of();
        }
        DatabaseIdentity origin = DatabaseIdentity.of(source);
        Set<String> shared = new HashSet<>(target.queryStrings(
                "SELECT unnest(shared_roles) FROM pgtandem.subscription" + REVERSE_SUBSCRIPTIONS,
                origin.system(),
                origin.database()));
        if (shared.isEmpty()) {
            return Set.of();
        }
        RoleUses.withAnyUseInThisDatabase(target).forEach(shared::remove);
        List<Long> tables = target.queryLongs(
                "SELECT source_oid FROM pgtandem.tables JOIN pgtandem.subscription ON id = subscription"
                        + REVERSE_SUBSCRIPTIONS,
                origin.system(),
                origin.database());
        return Set.copyOf(source.queryStrings(NOT_WRITERS, shared, tables));
    }
}
