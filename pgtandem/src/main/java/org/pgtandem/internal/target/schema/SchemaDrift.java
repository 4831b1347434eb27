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
import org.pgtandem.internal.source.ExcludedObjects;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.target.schema.ObjectMatcher.Compared;
import org.pgtandem.internal.target.schema.SchemaObjects.ListedObject;
import org.pgtandem.internal.target.store.BaselineStore;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableStore;

/**
 * Finds the changes to the source's schema that the target lacks, whether or not an event trigger has recorded them.
 *
 * <p>The two schemas are seldom identical: some objects are excluded, and users add their own to the target. So a
 * property counts only if it has changed on the source since the {@link Baseline}. Definitions are read only for the
 * objects whose catalog rows have been written since then. After a gap in the stream the target may also be ahead of
 * the source, so everything is compared.
 */
public final class SchemaDrift {
    private static final Pattern LAST_NAME = Pattern.compile("(?:\"((?:[^\"]|\"\")*)\"|([^.\" (]+))(?=$|\\(| on )");

    private final BothSides<PgConnection> sides;
    private final StoredSubscription subscription;
    private final BaselineStore store;
    private final DifferenceStore differences;
    private final ExpectedObjects expected;
    private final Map<String, String> versions;
    private final boolean afterGap;
    private final Set<String> skippedNames;
    private final List<String> changed = new ArrayList<>();
    private final List<String> leftOut = new ArrayList<>();
    private @Nullable Set<ObjectAddress> unreplicatedOnTarget;

    /** Lists the source's objects, and finds those that have changed since the baseline. */
    public SchemaDrift(BothSides<PgConnection> sides, StoredSubscription subscription) {
        this.sides = sides;
        this.subscription = subscription;
        SubscriptionState state = subscription.state(sides.target());
        this.store = state.baseline();
        this.differences = state.differences();
        this.versions = store.versions();
        this.afterGap = versions.remove(BaselineStore.GAP) != null;
        this.skippedNames = versions.remove(BaselineStore.SKIP) == null ? Set.of() : store.skippedNames();
        this.expected = new ExpectedObjects(sides, subscription.settings(), subscription.id());
        expected.all().forEach((identity, object) -> {
            if (afterGap || !object.version().equals(versions.get(identity))) {
                changed.add(identity);
            }
        });
        versions.forEach((identity, version) -> {
            boolean ofOtherUsers = version.equals(BaselineStore.OF_OTHER_USERS);
            if (!expected.all().containsKey(identity) && !(ofOtherUsers && expected.isLeftOut(identity))) {
                (ofOtherUsers || expected.isLeftOut(identity) ? leftOut : changed).add(identity);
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
     * Returns the changes that the target lacks and that the user has not accepted. Stores each object without such a
     * change in the baseline. Call only when the target has all DDL that was committed before this instance was
     * constructed.
     */
    public List<ObjectMismatch> compare() {
        ObjectMatcher matcher = new ObjectMatcher(sides, subscription.settings(), expected, tables().all());
        Set<DifferenceStore.Entry> accepted = Set.copyOf(differences.accepted());
        List<ObjectMismatch> drifted = new ArrayList<>();
        store.forget(leftOut);
        matcher.compare(changed, batch -> {
            Map<String, Map<String, String>> baseline =
                    store.properties(batch.stream().map(Compared::identity).toList());
            List<Compared> matching = new ArrayList<>();
            for (Compared object : batch) {
                Map<String, String> before = requireNonNull(baseline.get(object.identity()));
                List<ObjectMismatch> found = object.mismatches().stream()
                        .filter(mismatch ->
                                hasDrifted(mismatch, before, matcher) && !accepted.contains(mismatch.entry()))
                        .toList();
                drifted.addAll(found);
                if (found.isEmpty()) {
                    matching.add(object);
                }
            }
            sides.target().atomically(() -> accept(matching, baseline, matcher));
        });
        return withoutChangedSinceListing(drifted);
    }

    /** Returns whether the user has caused the mismatch by skipping a statement that names the object or its table. */
    public boolean wasSkipped(ObjectMismatch mismatch) {
        return Stream.of(mismatch.definition().name(), mismatch.object())
                .flatMap(name -> LAST_NAME.matcher(name).results().limit(1))
                .map(name ->
                        name.group(1) == null ? name.group(2) : name.group(1).replace("\"\"", "\""))
                .anyMatch(skippedNames::contains);
    }

    /**
     * Forgets the names in skipped statements. Call when every difference that those statements caused has been
     * recorded.
     */
    public void forgetSkipped() {
        store.forgetSkip(skippedNames);
    }

    /** Ends the full comparisons that follow a gap. Call when a comparison has left nothing unresolved. */
    public void closeGap() {
        store.forget(List.of(BaselineStore.GAP));
    }

    /**
     * Returns the task that applies the changes which {@link DriftRepair} can apply, or empty if there are none. The
     * conditions of {@link DriftRepair#run} hold for running it.
     */
    public Optional<Runnable> repairTask(List<ObjectMismatch> drifted) {
        DriftRepair repair = new DriftRepair(sides, subscription, expected, drifted);
        return repair.hasWork() ? Optional.of(repair::run) : Optional.empty();
    }

    private boolean hasDrifted(ObjectMismatch mismatch, Map<String, String> before, ObjectMatcher matcher) {
        String part = mismatch.identity();
        boolean existed = part.equals(mismatch.object())
                ? versions.containsKey(part)
                : before.containsKey(Baseline.key(part, ""));
        ObjectDefinition original = mismatch.onSource();
        ObjectDefinition copy = mismatch.onTarget();
        if (original == null) {
            return afterGap
                    ? existed || SchemaComparison.isDisallowedExtra(mismatch)
                    : existed
                            && !unreplicatedOnTarget()
                                    .contains(mismatch.definition().address());
        }
        if (expected.isLeftOut(original)) {
            return false;
        }
        if (copy == null) {
            return afterGap || !existed;
        }
        if (afterGap && !matcher.mayBeVersionDifference(mismatch) && !SchemaComparison.isAllowedDifference(mismatch)) {
            return true;
        }
        return mismatch.properties().stream()
                .filter(property ->
                        !Objects.equals(original.properties().get(property), before.get(Baseline.key(part, property)))
                                // An object that is newer than the baseline may have gained a property and lost it
                                // again.
                                || (!existed && !mayBeDefaultGrantOnTarget(property, original)))
                .anyMatch(property -> property.equals("version")
                        // The target installs whichever version of an extension it has, so only a missed update counts.
                        ? Objects.equals(copy.properties().get(property), before.get(Baseline.key(part, property)))
                        : !matcher.mayBeVersionDifference(mismatch, property)
                                || !hasTargetChangedToo(copy, property, before));
    }

    /**
     * Returns whether the property is a privilege that the target's own default privileges may have added to a new
     * object. PUBLIC's privileges on routines and types are built in, so they do not count.
     */
    private static boolean mayBeDefaultGrantOnTarget(String property, ObjectDefinition object) {
        return ObjectMatcher.PRIVILEGE.matcher(property).matches()
                && !property.equals("EXECUTE for PUBLIC")
                && !(property.equals("USAGE for PUBLIC") && object.type().equals("type"));
    }

    /**
     * Returns whether the target seems to have received the change to a property. Texts from two major versions cannot
     * be compared, so it is enough that the target's text has also changed since the baseline.
     */
    private boolean hasTargetChangedToo(ObjectDefinition copy, String property, Map<String, String> before) {
        String baselineText = before.get(Baseline.keyOnTarget(copy.identity(), property));
        return baselineText == null
                ? (subscription.settings().capturesDdl() && !afterGap)
                        || !before.containsKey(Baseline.key(copy.identity(), property))
                : !baselineText.equals(copy.properties().get(property));
    }

    /**
     * Returns the target's objects that the subscription does not cover. DDL on a table that was removed from the
     * subscription is not replicated, so the target keeps that table and everything that depends on it. A sequence
     * that another source's subscription sets also stays when our source drops or renames its own of that name.
     */
    private Set<ObjectAddress> unreplicatedOnTarget() {
        if (unreplicatedOnTarget == null) {
            Relations relations = new Relations(sides.target());
            Set<TableName> names = tables().all().stream()
                    .map(table -> table.targetName().toTableName())
                    .collect(toSet());
            List<Long> oids = relations.all().stream()
                    .filter(relation -> names.contains(relation.name()))
                    .map(Relation::oid)
                    .toList();
            List<Long> parents = subscription.state(sides.target()).members().targetOidsOfAddedParents();
            Selection.Chosen chosen = subscription
                    .settings()
                    .selection()
                    .chooseExactly(
                            relations,
                            Stream.concat(oids.stream(), parents.stream()).toList());
            Set<ObjectAddress> found =
                    new HashSet<>(ExcludedObjects.of(sides.target(), chosen).objects());
            Sequences.ofUnselectedTables(sides.target(), chosen)
                    .forEach(sequence -> found.add(ObjectAddress.ofRelation(sequence.oid())));
            new OtherSubscriptions(sides.target(), subscription)
                    .sequencesOfOtherSources()
                    .forEach(oid -> found.add(ObjectAddress.ofRelation(oid)));
            unreplicatedOnTarget = found;
        }
        return unreplicatedOnTarget;
    }

    private void accept(List<Compared> objects, Map<String, Map<String, String>> baseline, ObjectMatcher matcher) {
        Map<String, BaselineStore.Entry> present = new HashMap<>();
        List<String> dropped = new ArrayList<>();
        for (Compared object : objects) {
            ListedObject listed = expected.all().get(object.identity());
            if (listed == null) {
                dropped.add(object.identity());
            } else if (object.source().containsKey(object.identity())) {
                present.put(
                        object.identity(),
                        new BaselineStore.Entry(
                                listed.version(),
                                propertiesOf(object, requireNonNull(baseline.get(object.identity())))));
            }
        }
        store.save(present);
        store.forget(dropped);
        Set<String> unresolved = differences.unresolved().stream()
                .map(DifferenceStore.Entry::name)
                .collect(toSet());
        differences.clear(
                DifferenceStore.Kind.DEFINITION,
                objects.stream()
                        .flatMap(object -> object.mismatches().stream())
                        .filter(mismatch ->
                                unresolved.contains(mismatch.identity()) && matcher.mayBeVersionDifference(mismatch))
                        .map(ObjectMismatch::identity)
                        .toList());
    }

    private Map<String, String> propertiesOf(Compared object, Map<String, String> before) {
        Map<String, String> properties = Baseline.properties(object.source(), expected);
        object.source().forEach((part, original) -> {
            // Keep an index in the baseline while it is being dropped concurrently, so that the drop is noticed when it
            // ends.
            if (original.isInvalid() && before.containsKey(Baseline.key(part, ""))) {
                properties.put(Baseline.key(part, ""), "");
            }
            ObjectDefinition copy = object.target().get(part);
            if (copy != null
                    && sides.source().major() != sides.target().major()
                    && (original.versionDependent() || copy.versionDependent())) {
                ObjectMatcher.VERSION_DEPENDENT.stream()
                        .filter(copy.properties()::containsKey)
                        .forEach(property -> properties.put(
                                Baseline.keyOnTarget(part, property),
                                requireNonNull(copy.properties().get(property))));
            }
        });
        return properties;
    }

    /**
     * Removes the mismatches of objects that have changed on the source since they were listed, because their DDL may
     * still be in the stream. The next comparison looks at them again.
     */
    private List<ObjectMismatch> withoutChangedSinceListing(List<ObjectMismatch> drifted) {
        if (drifted.isEmpty() || !subscription.settings().capturesDdl()) {
            return drifted;
        }
        Map<String, ListedObject> now = SchemaObjects.byIdentity(sides.source());
        return drifted.stream()
                .filter(mismatch -> Objects.equals(
                        now.get(mismatch.object()), expected.all().get(mismatch.object())))
                .toList();
    }

    private TableStore tables() {
        return subscription.state(sides.target()).tables();
    }
}
