package org.pgtandem.internal.target.schema;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.SubscriptionState;

/** How the target's whole schema differs from the source's. */
public final class SchemaComparison {
    /** On a replicated table these change what the application can write, so the target may have none of its own. */
    private static final Set<String> PARTS = Set.of("table column", "table constraint", "trigger", "rule", "policy");

    private static final Set<String> SHARED_IN_PUBLIC = Set.of("owner", "comment", "CREATE for PUBLIC");

    private final ExpectedObjects carried;
    private final ObjectMatcher matcher;
    private final Set<String> recorded;
    private final List<ObjectMismatch> mismatches = new ArrayList<>();
    private final List<String> reworded = new ArrayList<>();
    private final List<String> filtered = new ArrayList<>();
    private final List<String> targetsOwn = new ArrayList<>();
    private final List<String> targetsChoices = new ArrayList<>();
    private int count;

    /** Reads both catalogs. */
    public SchemaComparison(BothSides<PgConnection> sides, SubscriptionSettings settings, String id) {
        carried = new ExpectedObjects(sides, settings, id);
        SubscriptionState state = new SubscriptionState(sides.target(), id);
        matcher = new ObjectMatcher(sides, settings, carried, state.tables().all());
        recorded = state.differences().names(DifferenceStore.Kind.DEFINITION);
        List<String> compared = new ArrayList<>(carried.all().keySet());
        for (String identity : matcher.onTarget().keySet()) {
            if (!carried.all().containsKey(identity)) {
                (recorded.contains(identity) && !carried.isLeftOut(identity) ? compared : targetsOwn).add(identity);
            }
        }
        matcher.compare(compared, batch -> batch.forEach(this::note));
    }

    /** How many of the source's objects and their parts were compared. */
    public int count() {
        return count;
    }

    public List<ObjectMismatch> mismatches() {
        return List.copyOf(mismatches);
    }

    /** The objects whose definitions read differently, perhaps only because the two versions word them so. */
    public List<String> reworded() {
        return List.copyOf(reworded);
    }

    /** Those that filters change. */
    public List<String> filtered() {
        return List.copyOf(filtered);
    }

    /** Those that only the target has, and may have. */
    public List<String> targetsOwn() {
        return List.copyOf(targetsOwn);
    }

    /** Describes the extensions that have another version on the target, and the schemas on which it grants more. */
    public List<String> targetsChoices() {
        return List.copyOf(targetsChoices);
    }

    /** Whether something that only the target has, and that the source never had, is a difference. */
    static boolean isUnwelcome(ObjectMismatch extra) {
        return extra.object().startsWith("table ")
                && PARTS.contains(extra.either().type());
    }

    /** A difference that is recorded was seen to come about, so it has none of the excuses that others may have. */
    private void note(ObjectMatcher.Compared compared) {
        count += compared.source().size();
        filtered.addAll(compared.filtered());
        for (ObjectMismatch mismatch : compared.mismatches()) {
            if (recorded.contains(mismatch.identity())) {
                mismatches.add(mismatch);
            } else if (mismatch.original() == null && !isUnwelcome(mismatch)) {
                targetsOwn.add(mismatch.identity());
            } else if (matcher.mayBeReworded(mismatch)) {
                reworded.add(mismatch.identity());
            } else if (isTargetsChoice(mismatch) || isLeftToOtherUsers(mismatch)) {
                targetsChoices.add(mismatch.entry().toString());
            } else {
                mismatches.add(mismatch);
            }
        }
    }

    /** The first schema leaves these to the target's other users, and grants CREATE to the owners of the source's objects. */
    private boolean isLeftToOtherUsers(ObjectMismatch mismatch) {
        ObjectDefinition original = mismatch.original();
        return original != null
                && mismatch.copy() != null
                && mismatch.identity().equals("schema public")
                && targetsOwn.stream()
                        .anyMatch(identity -> identity.startsWith("table ") || identity.startsWith("schema "))
                && mismatch.properties().stream()
                        .allMatch(name -> SHARED_IN_PUBLIC.contains(name)
                                || !original.properties().containsKey(name));
    }

    /** The target's administrator installs extensions, and its other users need privileges on the schemas that they share. */
    static boolean isTargetsChoice(ObjectMismatch mismatch) {
        ObjectDefinition original = mismatch.original();
        ObjectDefinition copy = mismatch.copy();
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
