package org.pgtandem.internal.target.schema;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.SubscriptionState;

/** Compares the target's whole schema with the source's. */
public final class SchemaComparison {
    /**
     * The parts of a table that affect what the application can write. On a replicated table, the target must not have
     * extra ones.
     */
    private static final Set<String> PARTS = Set.of("table column", "table constraint", "trigger", "rule", "policy");

    private static final Set<String> SHARED_IN_PUBLIC = Set.of("owner", "comment", "CREATE for PUBLIC");

    private final ExpectedObjects expected;
    private final ObjectMatcher matcher;
    private final Set<String> recorded;
    private final List<ObjectMismatch> mismatches = new ArrayList<>();
    private final List<String> versionDifferences = new ArrayList<>();
    private final List<String> filtered = new ArrayList<>();
    private final List<String> onlyOnTarget = new ArrayList<>();
    private final List<String> allowedDifferences = new ArrayList<>();
    private int count;

    /** Reads both catalogs and compares them. */
    public SchemaComparison(BothSides<PgConnection> sides, SubscriptionSettings settings, String id) {
        expected = new ExpectedObjects(sides, settings, id);
        SubscriptionState state = new SubscriptionState(sides.target(), id);
        matcher = new ObjectMatcher(sides, settings, expected, state.tables().all());
        recorded = state.differences().names(DifferenceStore.Kind.DEFINITION);
        List<String> compared = new ArrayList<>(expected.all().keySet());
        for (String identity : matcher.onTarget().keySet()) {
            if (!expected.all().containsKey(identity)) {
                (recorded.contains(identity) && !expected.isLeftOut(identity) ? compared : onlyOnTarget).add(identity);
            }
        }
        matcher.compare(compared, batch -> batch.forEach(this::classify));
    }

    /** How many of the source's objects and their parts were compared. */
    public int count() {
        return count;
    }

    public List<ObjectMismatch> mismatches() {
        return List.copyOf(mismatches);
    }

    /**
     * Returns the objects whose definitions differ, perhaps only because the two major versions print them differently.
     */
    public List<String> versionDifferences() {
        return List.copyOf(versionDifferences);
    }

    /** Returns the parts that differ because of a row filter or column list. */
    public List<String> filtered() {
        return List.copyOf(filtered);
    }

    /** Returns the objects and parts that only the target has, and that are not mismatches. */
    public List<String> onlyOnTarget() {
        return List.copyOf(onlyOnTarget);
    }

    /**
     * Describes the differences that the target is entitled to: extensions in another version, schemas with more
     * privileges, and a schema {@code public} that has other users.
     */
    public List<String> allowedDifferences() {
        return List.copyOf(allowedDifferences);
    }

    /** Returns whether something that only the target has, and that the source never had, counts as a difference. */
    static boolean isDisallowedExtra(ObjectMismatch extra) {
        return extra.object().startsWith("table ")
                && PARTS.contains(extra.definition().type());
    }

    /**
     * Sorts one object's mismatches into the result lists. A difference that an audit has recorded is always a
     * mismatch: it was seen to arise, so none of the harmless explanations applies.
     */
    private void classify(ObjectMatcher.Compared compared) {
        count += compared.source().size();
        filtered.addAll(compared.filtered());
        for (ObjectMismatch mismatch : compared.mismatches()) {
            if (recorded.contains(mismatch.identity())) {
                mismatches.add(mismatch);
            } else if (mismatch.onSource() == null && !isDisallowedExtra(mismatch)) {
                onlyOnTarget.add(mismatch.identity());
            } else if (matcher.mayBeVersionDifference(mismatch)) {
                versionDifferences.add(mismatch.identity());
            } else if (isAllowedDifference(mismatch) || isSharedPublicSchemaDifference(mismatch)) {
                allowedDifferences.add(mismatch.entry().toString());
            } else {
                mismatches.add(mismatch);
            }
        }
    }

    /**
     * Returns whether the mismatch is an expected one in a schema {@code public} that the target's other users share.
     * The initial schema copy leaves its owner, its comment and PUBLIC's privileges alone, and grants CREATE to the
     * owners of the source's objects.
     */
    private boolean isSharedPublicSchemaDifference(ObjectMismatch mismatch) {
        ObjectDefinition original = mismatch.onSource();
        return original != null
                && mismatch.onTarget() != null
                && mismatch.identity().equals("schema public")
                && onlyOnTarget.stream()
                        .anyMatch(identity -> identity.startsWith("table ") || identity.startsWith("schema "))
                && mismatch.properties().stream()
                        .allMatch(name -> SHARED_IN_PUBLIC.contains(name)
                                || !original.properties().containsKey(name));
    }

    /**
     * Returns whether the mismatch is only an extension's version, or a schema on which the target grants more. The
     * target's administrator installs extensions, and the target's other users need privileges on shared schemas.
     */
    static boolean isAllowedDifference(ObjectMismatch mismatch) {
        ObjectDefinition original = mismatch.onSource();
        ObjectDefinition copy = mismatch.onTarget();
        return original != null
                && copy != null
                && switch (original.type()) {
                    case "extension" -> mismatch.properties().equals(List.of("version"));
                    case "schema" ->
                        mismatch.properties().stream()
                                .map(ObjectMatcher.PRIVILEGE::matcher)
                                .allMatch(privilege -> privilege.matches()
                                        && (!original.properties().containsKey(privilege.group())
                                                || copy.properties().containsKey(privilege.group(1) + " for PUBLIC")));
                    default -> false;
                };
    }
}
