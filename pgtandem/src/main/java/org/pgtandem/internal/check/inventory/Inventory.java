package org.pgtandem.internal.check.inventory;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.Lazy;

/**
 * Puts each object of the source into one of three classes: replicated, left out for a reason ({@link Omission}), or
 * missing without one ({@link UnreplicatedObject}). It looks only at which objects exist, not at their definitions or
 * rows.
 *
 * <p>A part, such as an index, is not listed in addition to its table if both are missing or both left out.
 */
public final class Inventory {
    private final CatalogListing source;
    private final SubscriptionSettings settings;
    private final ReplicatedRelations replicatedRelations;
    private final Optional<TargetObjects> target;
    private final Lazy<Dependencies> dependencies;
    private final Lazy<Map<Long, String>> configuration;
    private final Exemptions exemptions;
    private final Map<DependencyAddress, InventoryItem> items = new HashMap<>();

    private final Map<InventoryItem, UnreplicatedObject.Kind> unreplicated = new LinkedHashMap<>();
    private final Map<InventoryItem, Omission> omitted = new LinkedHashMap<>();
    private final Map<Long, TableName> computedRelations = new LinkedHashMap<>();
    private final Map<Long, TableName> untrackedSequences = new LinkedHashMap<>();
    private final Set<String> absent = new HashSet<>();
    private final List<UnreplicatedObject> unreplicatedObjects = new ArrayList<>();
    private final Map<Omission, List<String>> namedOmissions = new EnumMap<>(Omission.class);

    /**
     * The objects that the target has.
     *
     * @param sameVersions the extensions that it has in the source's version
     */
    private record TargetObjects(Set<String> keys, Set<String> sameVersions, boolean sameMajor) {
        boolean has(InventoryItem item) {
            return keys.contains(item.key());
        }
    }

    private Inventory(
            PgConnection connection,
            CatalogListing source,
            SubscriptionSettings settings,
            ReplicatedRelations replicatedRelations,
            Optional<TargetObjects> target) {
        this.source = source;
        this.settings = settings;
        this.replicatedRelations = replicatedRelations;
        this.target = target;
        this.dependencies = new Lazy<>(() -> new Dependencies(connection));
        this.configuration = new Lazy<>(() -> ExtensionConfiguration.conditions(connection));
        this.exemptions = new Exemptions(
                source,
                settings,
                replicatedRelations,
                new SelectionPatterns(connection, source, settings),
                dependencies,
                item -> target.filter(side -> !side.has(item)).isPresent());
        source.items().forEach(item -> items.put(item.address(), item));
        source.items().forEach(this::classify);
        buildResults();
        long largeObjects = settings.includes().isEmpty()
                ? 0
                : connection.queryLong("SELECT count(*) FROM pg_largeobject_metadata");
        if (largeObjects > 0) {
            namedOmissions.put(Omission.LARGE_OBJECTS, List.of("all " + largeObjects));
        }
    }

    /**
     * Takes the inventory of an existing subscription. Both connections should use snapshots of the same position in
     * the stream. Otherwise objects from recent DDL are reported as unreplicated.
     */
    public static Inventory take(BothSides<PgConnection> sides, StoredSubscription subscription) {
        BothSides<CatalogListing> listings = BothSides.queryBoth(sides, CatalogListing::of);
        Set<String> sameVersions = listings.source().extensions().entrySet().stream()
                .filter(extension -> listings.target().extensions().entrySet().contains(extension))
                .map(Map.Entry::getKey)
                .collect(toSet());
        return new Inventory(
                sides.source(),
                listings.source(),
                subscription.settings(),
                ReplicatedRelations.read(
                        sides.target(),
                        subscription,
                        listings.source().relations().keySet()),
                Optional.of(new TargetObjects(
                        listings.target().items().stream()
                                .map(InventoryItem::key)
                                .collect(toSet()),
                        sameVersions,
                        sides.source().major() == sides.target().major())));
    }

    /** Returns the names of what a new subscription with these settings would leave out. */
    public static Map<Omission, List<String>> predictOmissions(PgConnection source, SubscriptionSettings settings) {
        return new Inventory(source, CatalogListing.of(source), settings, ReplicatedRelations.NONE, Optional.empty())
                .omissions();
    }

    /** Returns how many objects the source has. */
    public int count() {
        return items.size();
    }

    public List<UnreplicatedObject> unreplicated() {
        return Collections.unmodifiableList(unreplicatedObjects);
    }

    /** Returns the names of what is left out, for each reason that applies, other than {@link Omission#OURS}. */
    public Map<Omission, List<String>> omissions() {
        return Collections.unmodifiableMap(namedOmissions);
    }

    /**
     * Returns, by source OID, the relations whose rows are not replicated but should be equal, since the target
     * computes them itself: materialized views, and tables that an extension's script fills.
     */
    public Map<Long, TableName> computedRelations() {
        return Collections.unmodifiableMap(computedRelations);
    }

    /**
     * Returns, by source OID, the sequences that exist on the target but whose values the subscription does not set.
     */
    public Map<Long, TableName> untrackedSequences() {
        return Collections.unmodifiableMap(untrackedSequences);
    }

    private void classify(InventoryItem item) {
        Optional<RelationItem> relation = relationOf(item.address());
        Optional<Omission> omission = exemptions.reasonForObject(item);
        boolean present = target.map(side -> side.has(item)).orElse(omission.isEmpty());
        if (present) {
            relation.ifPresent(this::classifyContents);
            return;
        }
        absent.add(item.key());
        boolean holdsRows = relation.filter(each -> each.kind() == 'r').isPresent();
        if (omission.isPresent()) {
            omitted.put(item, omission.get());
        } else if (holdsRows && exemptions.reasonForContents(relation.get()).isEmpty()) {
            unreplicated.put(
                    item, isReplicated(item.address()) ? UnreplicatedObject.Kind.OBJECT : UnreplicatedObject.Kind.ROWS);
        } else if (settings.noSchema()) {
            omitted.put(item, Omission.NO_SCHEMA);
        } else if (isInOtherExtensionVersion(item)) {
            omitted.put(item, Omission.EXTENSION_VERSION);
        } else {
            unreplicated.put(item, UnreplicatedObject.Kind.OBJECT);
        }
    }

    /**
     * Classifies the rows or value of a relation that the target has. Its existence does not show that they are
     * replicated.
     */
    private void classifyContents(RelationItem relation) {
        if ("rmS".indexOf(relation.kind()) < 0) {
            return;
        }
        InventoryItem item = relation.item();
        Optional<Omission> reason = exemptions.reasonForContents(relation);
        if (reason.isPresent()) {
            omitted.put(item, reason.get());
        } else if (target.isEmpty() || isReplicated(item.address())) {
            return;
        } else if (relation.kind() == 'S') {
            classifySequenceValue(relation);
        } else if (item.extension().equals("pg_cron") && relation.name().name().equals("job_run_details")) {
            omitted.put(item, Omission.JOB_LOG);
        } else if (relation.kind() == 'r' && item.isInExtension() && isFilledByAnotherVersion(relation)) {
            omitted.put(item, Omission.EXTENSION_ROWS);
        } else if (relation.kind() == 'm' || item.isInExtension()) {
            computedRelations.put(relation.oid(), relation.name());
        } else {
            unreplicated.put(item, UnreplicatedObject.Kind.ROWS);
        }
    }

    private boolean isFilledByAnotherVersion(RelationItem table) {
        return !target.orElseThrow().sameVersions().contains(table.item().extension())
                && !configuration.get().containsKey(table.oid());
    }

    private void classifySequenceValue(RelationItem sequence) {
        if (replicatedRelations.otherMapped().contains(sequence.oid())) {
            return;
        }
        InventoryItem item = sequence.item();
        List<DependencyAddress> users = dependencies.get().usersOf(item.address());
        boolean ofExtension = item.isInExtension() || isPartOf(item.address(), InventoryItem::isInExtension);
        if (ofExtension && users.stream().noneMatch(this::isReplicated)) {
            omitted.put(item, Omission.EXTENSION_SEQUENCE);
        } else {
            untrackedSequences.put(sequence.oid(), sequence.name());
            unreplicated.put(item, UnreplicatedObject.Kind.VALUE);
        }
    }

    /**
     * Returns whether an object belongs to an extension that the target has in another version, or on another major
     * version. Such an object may be missing: another version's script creates other objects, and the catalog does not
     * distinguish those from objects added with ALTER EXTENSION.
     */
    private boolean isInOtherExtensionVersion(InventoryItem item) {
        Set<String> same = target.filter(TargetObjects::sameMajor)
                .map(TargetObjects::sameVersions)
                .orElse(Set.of());
        Predicate<InventoryItem> inOtherVersion =
                each -> each.isInExtension() && !same.contains(each.extension()) && !isReplicated(each.address());
        return !isPartOf(item.address(), container -> isReplicated(container.address()))
                && (inOtherVersion.test(item) || isPartOf(item.address(), inOtherVersion));
    }

    private void buildResults() {
        Set<String> absentExtensions = source.extensions().keySet().stream()
                .filter(extension -> absent.contains(InventoryItem.keyOf("extension " + Sql.identifier(extension))))
                .collect(toSet());
        Predicate<InventoryItem> isInAbsentExtension = item -> absentExtensions.contains(item.extension());
        Predicate<InventoryItem> missing = item -> unreplicated.containsKey(item) && absent.contains(item.key());
        unreplicated.forEach((item, kind) -> {
            if (isTable(item.address()) || !(isInAbsentExtension.test(item) || isPartOf(item.address(), missing))) {
                unreplicatedObjects.add(new UnreplicatedObject(kind, Keywords.normalize(item.identity())));
            }
        });
        omitted.forEach((item, reason) -> {
            if (reason != Omission.OURS
                    && (isTable(item.address())
                            || !(isInAbsentExtension.test(item)
                                    || isPartOf(item.address(), missing.or(omitted::containsKey))))) {
                namedOmissions
                        .computeIfAbsent(reason, unused -> new ArrayList<>())
                        .add(nameOf(item, reason));
            }
        });
    }

    private String nameOf(InventoryItem item, Omission reason) {
        return relationOf(item.address())
                .filter(unused -> reason.appliesOnlyToRelations())
                .map(relation -> relation.name().toString())
                .orElse(item.identity());
    }

    /**
     * Returns whether an object is a part, directly or not, of an object that passes the test. A partition counts as a
     * table of its own, not as a part of its parent.
     */
    private boolean isPartOf(DependencyAddress part, Predicate<InventoryItem> test) {
        return !isTable(part)
                && dependencies.get().containersOf(part).stream().anyMatch(container -> {
                    InventoryItem item = items.get(container);
                    return (item != null && test.test(item)) || isPartOf(container, test);
                });
    }

    private boolean isTable(DependencyAddress address) {
        return relationOf(address).filter(RelationItem::isTable).isPresent();
    }

    private boolean isReplicated(DependencyAddress address) {
        return isTable(address) && replicatedRelations.replicated().contains(address.oid());
    }

    private Optional<RelationItem> relationOf(DependencyAddress address) {
        return Optional.ofNullable(source.relations().get(address.oid()))
                .filter(relation -> relation.item().address().equals(address));
    }
}
