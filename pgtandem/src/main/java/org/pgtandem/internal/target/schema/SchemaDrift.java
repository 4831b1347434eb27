package org.pgtandem.internal.target.schema;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Sequences;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.target.schema.ObjectMatcher.Compared;
import org.pgtandem.internal.target.schema.SchemaObjects.Found;
import org.pgtandem.internal.target.store.BaselineStore;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableStore;

/**
 * Finds the changes to the source's schema that the target lacks, whether or not a trigger has recorded them.
 *
 * <p>The two schemas are seldom quite alike: things are left out, and users add their own to the target. So a property
 * counts only if it has changed on the source since the {@link Baseline}. Definitions are read only for the objects whose
 * catalog rows have been written since. After a gap in the stream the target may also be ahead, so all is compared.
 */
public final class SchemaDrift {
    private static final Pattern LAST_NAME = Pattern.compile("(?:\"((?:[^\"]|\"\")*)\"|([^.\" (]+))(?=$|\\(| on )");

    private final BothSides<PgConnection> sides;
    private final StoredSubscription subscription;
    private final BaselineStore store;
    private final DifferenceStore differences;
    private final ExpectedObjects carried;
    private final Map<String, String> versions;
    private final boolean afterGap;
    private final Set<String> skippedNames;
    private final List<String> changed = new ArrayList<>();
    private final List<String> leftOut = new ArrayList<>();
    private @Nullable Set<ObjectAddress> notOursOnTarget;

    /** Lists the source's objects. */
    public SchemaDrift(BothSides<PgConnection> sides, StoredSubscription subscription) {
        this.sides = sides;
        this.subscription = subscription;
        SubscriptionState state = subscription.state(sides.target());
        this.store = state.baseline();
        this.differences = state.differences();
        this.versions = store.versions();
        this.afterGap = versions.remove(BaselineStore.GAP) != null;
        this.skippedNames = versions.remove(BaselineStore.SKIP) == null ? Set.of() : store.skippedNames();
        this.carried = new ExpectedObjects(sides, subscription.settings(), subscription.id());
        carried.all().forEach((identity, object) -> {
            if (afterGap || !object.version().equals(versions.get(identity))) {
                changed.add(identity);
            }
        });
        versions.forEach((identity, version) -> {
            boolean isOthers = version.equals(BaselineStore.OTHERS_OWN);
            if (!carried.all().containsKey(identity) && !(isOthers && carried.isLeftOut(identity))) {
                (isOthers || carried.isLeftOut(identity) ? leftOut : changed).add(identity);
            }
        });
    }

    public boolean isAfterGap() {
        return afterGap;
    }

    public boolean hasChanged() {
        return afterGap || !changed.isEmpty() || !leftOut.isEmpty() || !skippedNames.isEmpty();
    }

    /**
     * Returns the changes that the target lacks and that the user has not accepted. An object that has none enters the
     * baseline. Call once the target has all DDL from before the objects were listed.
     */
    public List<ObjectMismatch> compare() {
        ObjectMatcher matcher = new ObjectMatcher(sides, subscription.settings(), carried, tables().all());
        Set<DifferenceStore.Entry> accepted = Set.copyOf(differences.accepted());
        List<ObjectMismatch> drifted = new ArrayList<>();
        store.forget(leftOut);
        matcher.compare(changed, batch -> {
            Map<String, Map<String, String>> baseline =
                    store.properties(batch.stream().map(Compared::identity).toList());
            List<Compared> right = new ArrayList<>();
            for (Compared object : batch) {
                Map<String, String> before = requireNonNull(baseline.get(object.identity()));
                List<ObjectMismatch> found = object.mismatches().stream()
                        .filter(mismatch ->
                                hasDrifted(mismatch, before, matcher) && !accepted.contains(mismatch.entry()))
                        .toList();
                drifted.addAll(found);
                if (found.isEmpty()) {
                    right.add(object);
                }
            }
            sides.target().atomically(() -> accept(right, baseline, matcher));
        });
        return withoutOvertaken(drifted);
    }

    /** Whether it is what the user has chosen to go without, by skipping a statement that names it or its table. */
    public boolean wasSkipped(ObjectMismatch mismatch) {
        return Stream.of(mismatch.either().name(), mismatch.object())
                .flatMap(name -> LAST_NAME.matcher(name).results().limit(1))
                .map(name ->
                        name.group(1) == null ? name.group(2) : name.group(1).replace("\"\"", "\""))
                .anyMatch(skippedNames::contains);
    }

    /** Call when all that differs because of a skipped statement has been recorded. */
    public void forgetSkipped() {
        store.forgetSkip(skippedNames);
    }

    /** Call when a comparison has left nothing open. */
    public void closeGap() {
        store.forget(List.of(BaselineStore.GAP));
    }

    /** The work of carrying those changes that we can, if there are any. Run it as {@link DriftRepair#run} says. */
    public Optional<Runnable> repair(List<ObjectMismatch> drifted) {
        DriftRepair repair = new DriftRepair(sides, subscription, carried, drifted);
        return repair.hasWork() ? Optional.of(repair::run) : Optional.empty();
    }

    private boolean hasDrifted(ObjectMismatch mismatch, Map<String, String> before, ObjectMatcher matcher) {
        String part = mismatch.identity();
        boolean existed = part.equals(mismatch.object())
                ? versions.containsKey(part)
                : before.containsKey(Baseline.key(part, ""));
        ObjectDefinition original = mismatch.original();
        ObjectDefinition copy = mismatch.copy();
        if (original == null) {
            return afterGap
                    ? existed || SchemaComparison.isUnwelcome(mismatch)
                    : existed && !notOursOnTarget().contains(mismatch.either().address());
        }
        if (carried.isLeftOut(original)) {
            return false;
        }
        if (copy == null) {
            return afterGap || !existed;
        }
        if (afterGap && !matcher.mayBeReworded(mismatch) && !SchemaComparison.isTargetsChoice(mismatch)) {
            return true;
        }
        return mismatch.properties().stream()
                .filter(property ->
                        !Objects.equals(original.properties().get(property), before.get(Baseline.key(part, property)))
                                // What is new may have had a property and lost it again since the baseline.
                                || (!existed && !mayBeTargetsGrant(property, original)))
                .anyMatch(property -> property.equals("version")
                        // The target installs the version of an extension that it has. Only a missed update counts.
                        ? Objects.equals(copy.properties().get(property), before.get(Baseline.key(part, property)))
                        : !matcher.mayBeReworded(mismatch, property) || !hasFollowed(copy, property, before));
    }

    /** The target's own default privileges may add to a new object's. PUBLIC's on routines and types are built in. */
    private static boolean mayBeTargetsGrant(String property, ObjectDefinition object) {
        return ObjectMatcher.PRIVILEGE.matcher(property).matches()
                && !property.equals("EXECUTE for PUBLIC")
                && !(property.equals("USAGE for PUBLIC") && object.type().equals("type"));
    }

    /** Two versions' texts cannot be compared, so it must do that the target's has changed too. */
    private boolean hasFollowed(ObjectDefinition copy, String property, Map<String, String> before) {
        String wording = before.get(Baseline.keyOnTarget(copy.identity(), property));
        return wording == null
                ? (subscription.settings().capturesDdl() && !afterGap)
                        || !before.containsKey(Baseline.key(copy.identity(), property))
                : !wording.equals(copy.properties().get(property));
    }

    /** DDL on a table that was removed is not carried, so the target keeps that table and all that depends on it. */
    private Set<ObjectAddress> notOursOnTarget() {
        if (notOursOnTarget == null) {
            Relations relations = new Relations(sides.target());
            Set<TableName> names = tables().all().stream()
                    .map(table -> table.targetName().inCatalog())
                    .collect(toSet());
            List<Long> oids = relations.all().stream()
                    .filter(relation -> names.contains(relation.name()))
                    .map(Relation::oid)
                    .toList();
            List<Long> parents = subscription.state(sides.target()).members().copiesOfAddedParents();
            Selection.Chosen chosen = subscription
                    .settings()
                    .selection()
                    .exactly(
                            relations,
                            Stream.concat(oids.stream(), parents.stream()).toList());
            Set<ObjectAddress> found =
                    new HashSet<>(ExcludedObjects.of(sides.target(), chosen).objects());
            Sequences.ofUnselected(sides.target(), chosen)
                    .forEach(sequence -> found.add(ObjectAddress.ofRelation(sequence.oid())));
            notOursOnTarget = found;
        }
        return notOursOnTarget;
    }

    private void accept(List<Compared> objects, Map<String, Map<String, String>> baseline, ObjectMatcher matcher) {
        Map<String, BaselineStore.Accepted> present = new HashMap<>();
        List<String> dropped = new ArrayList<>();
        for (Compared object : objects) {
            Found listed = carried.all().get(object.identity());
            if (listed == null) {
                dropped.add(object.identity());
            } else if (object.source().containsKey(object.identity())) {
                present.put(
                        object.identity(),
                        new BaselineStore.Accepted(
                                listed.version(),
                                propertiesOf(object, requireNonNull(baseline.get(object.identity())))));
            }
        }
        store.save(present);
        store.forget(dropped);
        Set<String> open =
                differences.open().stream().map(DifferenceStore.Entry::name).collect(toSet());
        differences.clear(
                DifferenceStore.Kind.DEFINITION,
                objects.stream()
                        .flatMap(object -> object.mismatches().stream())
                        .filter(mismatch -> open.contains(mismatch.identity()) && matcher.mayBeReworded(mismatch))
                        .map(ObjectMismatch::identity)
                        .toList());
    }

    private Map<String, String> propertiesOf(Compared object, Map<String, String> before) {
        Map<String, String> properties = Baseline.properties(object.source(), carried);
        object.source().forEach((part, original) -> {
            // An index that is being dropped concurrently must still be known when it has gone.
            if (original.isInvalid() && before.containsKey(Baseline.key(part, ""))) {
                properties.put(Baseline.key(part, ""), "");
            }
            ObjectDefinition copy = object.target().get(part);
            if (copy != null
                    && sides.source().major() != sides.target().major()
                    && (original.reworded() || copy.reworded())) {
                ObjectMatcher.WORDED.stream()
                        .filter(copy.properties()::containsKey)
                        .forEach(property -> properties.put(
                                Baseline.keyOnTarget(part, property),
                                requireNonNull(copy.properties().get(property))));
            }
        });
        return properties;
    }

    /** An object that has changed since it was listed may have DDL on its way. The next comparison looks at it again. */
    private List<ObjectMismatch> withoutOvertaken(List<ObjectMismatch> drifted) {
        if (drifted.isEmpty() || !subscription.settings().capturesDdl()) {
            return drifted;
        }
        Map<String, Found> now = SchemaObjects.byIdentity(sides.source());
        return drifted.stream()
                .filter(mismatch ->
                        Objects.equals(now.get(mismatch.object()), carried.all().get(mismatch.object())))
                .toList();
    }

    private TableStore tables() {
        return subscription.state(sides.target()).tables();
    }
}
