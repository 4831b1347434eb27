package org.pgtandem.internal.target.largeobject;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.target.globals.ObjectAcl;
import org.pgtandem.internal.target.schema.SchemaRoles;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Copies the source's large objects to the target, and leaves the target's own large objects alone.
 *
 * <p>A few hundred objects at a time are read under one snapshot and written in one transaction. So each object is
 * consistent, and an interrupted call can be repeated. The result as a whole is exact only if nobody writes during the
 * call. Neither connection may be in a transaction, and the target must have a subscription, because pgtandem's tables
 * there record which objects are copies.
 */
public final class LargeObjectMirror {
    private static final String LAST_OID = "SELECT coalesce(max(oid), 0::oid) FROM pg_largeobject_metadata";

    /**
     * The lock that serializes callers. It is taken before the source's snapshot, so that a caller with an older
     * snapshot never writes last.
     */
    private static final String LOCK = "SELECT pg_advisory_xact_lock(hashtext('pgtandem'), hashtext('large objects'))";

    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionSettings settings;
    private final LargeObjectDigests originals;
    private final LargeObjectDigests copies;
    private final LargeObjectRegistry registry;

    public LargeObjectMirror(PgConnection source, PgConnection target, SubscriptionSettings settings) {
        this.source = source;
        this.target = target;
        this.settings = settings;
        this.originals = new LargeObjectDigests(source);
        this.copies = new LargeObjectDigests(target);
        this.registry = new LargeObjectRegistry(target, DatabaseIdentity.of(source));
    }

    /**
     * Returns whether a subscription copies large objects. Nothing says which table a large object belongs to, so a
     * subscription that includes only certain tables copies none.
     */
    public static boolean isEnabled(SubscriptionSettings settings) {
        return settings.selection().includes().isEmpty() && !settings.onlySequences();
    }

    /** Whether the source has a large object, or the target a copy of one. */
    public static boolean hasAny(PgConnection source, PgConnection target) {
        return source.queryBoolean("SELECT true FROM pg_largeobject_metadata LIMIT 1")
                || target.queryBoolean("SELECT true FROM pgtandem.large_objects LIMIT 1");
    }

    /**
     * Compares every object, and returns how many it created, changed or unlinked.
     *
     * @throws PgtandemException if an object cannot be read, or its OID is taken on the target
     */
    public long synchronize() {
        return synchronize(() -> {});
    }

    /**
     * Like {@link #synchronize()}, with a check before each commit.
     *
     * @param beforeCommit runs last in each of the target's transactions, and can throw to roll that transaction back
     */
    public long synchronize(Runnable beforeCommit) {
        return synchronize(Optional.empty(), beforeCommit);
    }

    /**
     * Like {@link #synchronize()}, but compares only the objects that were written since either method was last called,
     * in any process. That needs the privilege to read pg_largeobject on both sides; without it, every object is
     * compared.
     */
    public long refresh() {
        return synchronize(canWatch() ? LargeObjectChanges.load(source, target, settings) : Optional.empty(), () -> {});
    }

    private long synchronize(Optional<LargeObjectChanges> watch, Runnable beforeCommit) {
        if (!isEnabled(settings)) {
            return 0;
        }
        LargeObjectChanges next = new LargeObjectChanges(source, target);
        Optional<List<Long>> candidates = watch.flatMap(LargeObjectChanges::candidates);
        UnrelatedLargeObjects unrelated = new UnrelatedLargeObjects(source, target);
        long changed = 0;
        if (candidates.isPresent()) {
            for (List<Long> oids : Lists.split(candidates.get(), LargeObjectDigests.BATCH_SIZE)) {
                changed += synchronize(oids, unrelated, next, beforeCommit);
            }
        } else {
            // Fix the last OID now. Otherwise a source that keeps creating objects could make this loop endless.
            long last = Math.max(source.queryLong(LAST_OID), target.queryLong(LAST_OID));
            for (List<Long> oids = oidsAfter(0, last);
                    !oids.isEmpty();
                    oids = oidsAfter(oids.get(oids.size() - 1), last)) {
                changed += synchronize(oids, unrelated, next, beforeCommit);
            }
        }
        if (canWatch()) {
            next.save(settings);
        }
        return changed;
    }

    private boolean canWatch() {
        return originals.canReadPages() && copies.canReadPages();
    }

    /**
     * Registers all of the target's current objects as copies of the source's. That is true when a cutover makes the
     * old source the target.
     */
    public void registerAllAsCopies() {
        if (isEnabled(settings)) {
            target.inTransaction(registry::addAll);
        }
    }

    private List<Long> oidsAfter(long oid, long last) {
        return Stream.concat(originals.oidsAfter(oid).stream(), registry.oidsAfter(oid).stream())
                .filter(each -> each <= last)
                .distinct()
                .sorted()
                .limit(LargeObjectDigests.BATCH_SIZE)
                .toList();
    }

    private int synchronize(
            List<Long> oids, UnrelatedLargeObjects unrelated, LargeObjectChanges next, Runnable beforeCommit) {
        Set<Long> changed = new HashSet<>();
        source.inTransaction(() -> target.inTransaction(() -> {
            target.execute(LOCK);
            source.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY");
            Set<Long> registered = registry.among(oids);
            BothSides<Map<Long, LargeObjectDigest>> digests = BothSides.queryBoth(
                    new BothSides<>(source, target),
                    side -> (side.equals(source) ? originals : copies).read(oids, registered));
            Map<Long, LargeObjectDigest> wanted = digests.source();
            Map<Long, LargeObjectDigest> present = digests.target();
            wanted.values().removeIf(object -> !present.containsKey(object.oid()) && unrelated.contains(object));
            requireReadable(wanted.values());
            List<Long> taken = wanted.keySet().stream()
                    .filter(oid -> present.containsKey(oid) && !registered.contains(oid))
                    .toList();
            requireNoOidConflict(withoutEarlierCopies(taken));
            taken.forEach(wanted::remove);
            try {
                changed.addAll(replaceContents(registered, wanted, present));
                changed.addAll(copyProperties(wanted, changed.isEmpty() ? present : copies.read(oids, List.of())));
            } catch (DatabaseException failure) {
                throw failure.side() == target.side() && failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)
                        ? notAllowed(failure)
                        : failure;
            }
            if (!changed.isEmpty()) {
                next.ignoreOpenTransaction();
            }
            beforeCommit.run();
        }));
        return changed.size();
    }

    /**
     * Removes from the conflicting OIDs those that an earlier cutover copied the other way, and whose content is
     * still equal. An old primary that other users still use has not {@linkplain #registerAllAsCopies registered} its objects as
     * copies, since either side may have written to them.
     */
    private List<Long> withoutEarlierCopies(List<Long> taken) {
        if (taken.isEmpty()
                || !OwnSchema.TARGET_FORMAT.exists(source)
                || !source.queryBoolean(
                        "SELECT true FROM pgtandem.cutovers WHERE source = ?",
                        DatabaseIdentity.of(target).key())) {
            return taken;
        }
        Map<Long, LargeObjectDigest> present = copies.read(taken, taken);
        return originals.read(taken, taken).values().stream()
                .filter(original -> Optional.ofNullable(present.get(original.oid()))
                        .filter(original::hasContentOf)
                        .isEmpty())
                .map(LargeObjectDigest::oid)
                .toList();
    }

    private static PgtandemException notAllowed(DatabaseException failure) {
        return PgtandemException.blocked(
                Problem.of(
                        "our role on the target may not make the large objects equal to the source's",
                        failure.explanation(),
                        "On the target, create the roles that own them or have privileges on them, and grant the owners to our role."));
    }

    /**
     * Makes the existence and content of the target's objects match the source's. Returns the objects that it unlinked,
     * created, or both.
     */
    private List<Long> replaceContents(
            Set<Long> registered, Map<Long, LargeObjectDigest> wanted, Map<Long, LargeObjectDigest> present) {
        Set<Long> matching = wanted.values().stream()
                .filter(original -> Optional.ofNullable(present.get(original.oid()))
                        .filter(original::hasContentOf)
                        .isPresent())
                .map(LargeObjectDigest::oid)
                .collect(Collectors.toSet());
        List<Long> stale =
                registered.stream().filter(oid -> !matching.contains(oid)).toList();
        List<Long> unlinked = stale.stream().filter(present::containsKey).toList();
        List<Long> created =
                wanted.keySet().stream().filter(oid -> !matching.contains(oid)).toList();
        if (!stale.isEmpty()) {
            target.queryLong("SELECT count(lo_unlink(oid)) FROM unnest(?::oid[]) oid", unlinked);
            registry.remove(stale);
        }
        if (!created.isEmpty()) {
            target.queryLong("SELECT count(lo_create(oid)) FROM unnest(?::oid[]) oid", created);
            registry.add(created);
            new LargeObjectCopier(source, target, originals.canReadPages()).copyContents(created);
        }
        return Stream.concat(unlinked.stream(), created.stream()).toList();
    }

    /** Copies owners, privileges and comments. Returns the objects that it changed. */
    private Set<Long> copyProperties(Map<Long, LargeObjectDigest> wanted, Map<Long, LargeObjectDigest> present) {
        Set<Long> altered = new HashSet<>();
        Set<String> roles = new HashSet<>();
        List<String> script = new ArrayList<>();
        for (LargeObjectDigest original : wanted.values()) {
            LargeObjectDigest copy = Objects.requireNonNull(present.get(original.oid()));
            String object = "LARGE OBJECT " + original.oid();
            ObjectAcl acl = original.acl().expectedOnTarget(copy.acl(), settings);
            if (!original.comment().equals(copy.comment())) {
                script.add("COMMENT ON " + object + " IS " + Sql.literal(original.comment()));
                altered.add(original.oid());
            }
            if (script.addAll(copy.acl().statementsFor(object, acl))) {
                roles.addAll(acl.roles());
                altered.add(original.oid());
            }
        }
        if (!script.isEmpty()) {
            new SchemaRoles(source, target, settings).createIfMissing(roles);
            target.execute(DdlCapture.SUPPRESS_CAPTURE + String.join(";", script));
            copies.read(altered, List.of())
                    .values()
                    .forEach(copy -> requireAccess(Objects.requireNonNull(wanted.get(copy.oid())), copy));
        }
        return altered;
    }

    /**
     * Throws unless the copy has the owner and privileges that it should. A GRANT or REVOKE that our role may not make
     * can end with only a warning.
     */
    private void requireAccess(LargeObjectDigest original, LargeObjectDigest copy) {
        if (!original.acl().expectedOnTarget(copy.acl(), settings).equals(copy.acl())) {
            throw PgtandemException.blocked(Problem.of(
                    "could not set the privileges of large object " + copy.oid() + " on the target",
                    "Our role may not act for its owner.",
                    "On the target, run: " + grantToUs(target, Stream.of(copy))));
        }
    }

    private void requireReadable(Collection<LargeObjectDigest> objects) {
        List<LargeObjectDigest> hidden =
                objects.stream().filter(object -> !object.readable()).toList();
        if (!hidden.isEmpty()) {
            throw PgtandemException.blocked(Problem.of(
                    "our role on the source may not read large objects "
                            + Lists.abbreviate(
                                    hidden.stream().map(LargeObjectDigest::oid).toList()),
                    null,
                    "On the source, grant it SELECT on them, or run: " + grantToUs(source, hidden.stream())));
        }
    }

    private static String grantToUs(PgConnection connection, Stream<LargeObjectDigest> objects) {
        return "GRANT "
                + Sql.identifiers(
                        objects.map(object -> object.acl().owner()).distinct().toList()) + " TO "
                + Sql.identifier(connection.queryString("SELECT current_user")) + ";";
    }

    private static void requireNoOidConflict(List<Long> taken) {
        if (!taken.isEmpty()) {
            throw PgtandemException.blocked(
                    Problem.of(
                            "the target has large objects of its own with the OIDs of the source's: "
                                    + Lists.abbreviate(taken),
                            "Rows refer to a large object by its OID, so a copy cannot have another.",
                            "On the target, give their content to new objects, and remove them with lo_unlink. If the source's are only old copies, unlink those instead."));
        }
    }
}
