package org.pgtandem.internal.subscription.command;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.check.AddChecks;
import org.pgtandem.internal.check.FilterChecks;
import org.pgtandem.internal.check.Preflight;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.NamePattern;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.source.dump.AdoptedObjects;
import org.pgtandem.internal.target.extension.ExtensionData;
import org.pgtandem.internal.target.store.FilterStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The {@code add}, {@code remove} and {@code resync} commands. Each validates its arguments, stores a request for the
 * {@code run} process, and returns without waiting.
 */
public final class TableCommands {
    private static final Logger LOG = LoggerFactory.getLogger(TableCommands.class);

    private final PgConnection source;
    private final PgConnection target;
    private final StoredSubscription subscription;
    private final SubscriptionState state;
    private final Mapping mapping;
    private final RequestStore requests;
    private final Relations relations;
    private final Map<Long, TableName> members;
    private final TableArguments names;

    public TableCommands(CommandContext context, Scope scope) {
        target = scope.open(context.target(), "pgtandem request");
        subscription = new SubscriptionStore(target).require(context.name());
        this.state = subscription.state(target);
        this.mapping = Mapping.of(context);
        subscription.requireActive();
        new Fence(target).requireNoCutoverOf(subscription.id());
        if (subscription.phase() == StoredSubscription.Phase.CREATING) {
            throw PgtandemException.refused(
                    "subscription " + Sql.literal(context.name())
                            + " has no list of tables yet, or is getting a new slot",
                    null,
                    "Try again when `pgtandem status` shows a position.");
        }
        if (subscription.settings().onlySequences()) {
            throw PgtandemException.refused(
                    "subscription " + Sql.literal(context.name()) + " has only sequences",
                    null,
                    "Replicate tables under another --name.");
        }
        source = scope.open(context.source(), "pgtandem request");
        subscription.requireSource(source);
        requests = state.requests();
        members = requests.tablesAfterPendingRequests();
        relations = new Relations(
                source,
                Stream.of(
                                members.keySet(),
                                state.members().removed(),
                                AdoptedObjects.ofInstalled(source, target).relations())
                        .flatMap(Collection::stream)
                        .toList());
        names = new TableArguments(relations, members);
    }

    public List<String> resync(List<String> patterns) {
        Relations ofExtensions = Relations.ofExtensions(source);
        Map<Boolean, List<String>> byKind = patterns.stream()
                .collect(Collectors.partitioningBy(pattern -> matchesOnlyExtensionTables(ofExtensions, pattern)));
        List<String> extensionPatterns = byKind.getOrDefault(true, List.of());
        List<String> requested = new ArrayList<>();
        if (extensionPatterns.isEmpty() || extensionPatterns.size() < patterns.size()) {
            requested.addAll(
                    request(RequestStore.Kind.RESYNC, names.members(byKind.getOrDefault(false, List.of()), false)));
        }
        Set<Long> oids = extensionPatterns.stream()
                .flatMap(pattern -> ofExtensions.matching(new NamePattern(pattern)).stream())
                .map(Relation::oid)
                .collect(toSet());
        new ExtensionData(source, target, subscription)
                .markRowsAsCopied(oids)
                .forEach(table -> requested.add(table.toString()));
        return requested;
    }

    /** Returns whether a pattern matches tables that an extension's script created, and no other tables. */
    private boolean matchesOnlyExtensionTables(Relations ofExtensions, String text) {
        try {
            NamePattern pattern = new NamePattern(text);
            return ofExtensions.matching(pattern).stream().anyMatch(Relation::isTable)
                    && relations.matching(pattern).stream().noneMatch(Relation::isTable);
        } catch (PgtandemException invalid) {
            // The invalid pattern is reported later, together with the other bad names.
            return false;
        }
    }

    public List<String> remove(List<String> patterns) {
        List<String> removed = new ArrayList<>(request(RequestStore.Kind.REMOVE, names.members(patterns, true)));
        List<Long> parents = patterns.stream()
                .flatMap(pattern -> relations.matching(new NamePattern(pattern)).stream())
                .filter(relation -> relation.kind() == 'p')
                .map(Relation::oid)
                .toList();
        removed.addAll(withoutPartitions(parents));
        selectPartitionsOf(parents, false);
        state.members().saveRemovedParents(parents);
        return removed;
    }

    public List<String> add(List<String> patterns, AddOptions options) {
        Set<Relation> named =
                names.matchOnSource(patterns, subscription.settings().selection());
        List<Relation> added = named.stream()
                .filter(table -> table.isLeafTable() && !members.containsKey(table.oid()))
                .toList();
        FilterStore filterStore = state.filters();
        Map<Long, Filter> given = FilterChecks.resolve(relations, options.filters());
        given.keySet()
                .retainAll(added.stream()
                        .flatMap(table -> Stream.concat(Stream.of(table), relations.ancestors(table).stream()))
                        .map(Relation::oid)
                        .collect(toSet()));
        // A filter given for a parent also replaces the filters that its partitions had of their own.
        added.stream()
                .filter(table -> table.partition()
                        && relations.ancestors(table).stream().anyMatch(parent -> given.containsKey(parent.oid())))
                .forEach(table -> given.put(
                        table.oid(), Mapping.IDENTITY.withFilters(given).filterOf(relations, table)));
        Map<Long, Filter> filters = new HashMap<>(filterStore.all());
        filters.putAll(given);
        check(added, filters, options.replace());
        Map<Long, TableName> tables = new LinkedHashMap<>();
        added.forEach(table -> tables.put(table.oid(), table.name()));
        List<Long> parents = named.stream()
                .filter(table -> !table.isLeafTable())
                .map(Relation::oid)
                .toList();
        selectPartitionsOf(parents, true);
        List<String> requested = new ArrayList<>();
        target.inTransaction(() -> {
            filterStore.save(given);
            state.members().saveAddedParents(parents);
            requested.addAll(request(options.replace() ? RequestStore.Kind.REPLACE : RequestStore.Kind.ADD, tables));
        });
        requested.addAll(withoutPartitions(parents));
        return requested;
    }

    /**
     * Returns the names of the partitioned tables that have no partitions. A command's output lists partitions, so it
     * would otherwise not mention these tables.
     */
    private List<String> withoutPartitions(List<Long> parents) {
        return parents.stream()
                .flatMap(oid -> relations.find(oid).stream())
                .filter(relations::lacksLeaves)
                .map(table -> table.name().toString())
                .toList();
    }

    private void selectPartitionsOf(List<Long> parents, boolean selected) {
        if (subscription.settings().capturesDdl() && !parents.isEmpty()) {
            new DdlCapture(source, subscription).selectPartitionsOf(parents, selected);
        }
    }

    private void check(List<Relation> added, Map<Long, Filter> filters, boolean replace) {
        Selection.Chosen after = subscription
                .settings()
                .selection()
                .chooseExactly(
                        relations,
                        state.members()
                                .withParents(Stream.concat(
                                                members.keySet().stream(),
                                                added.stream().map(Relation::oid))
                                        .toList()));
        CheckReport report =
                AddChecks.run(source, target, subscription, mapping.withFilters(filters), added, after, replace);
        List<Problem> obstacles = new ArrayList<>(names.problems());
        Set<TableName> taken = Set.copyOf(members.values());
        added.stream()
                .filter(table -> taken.contains(table.name()))
                .forEach(table -> obstacles.add(Problem.of(
                        "the subscription has an earlier table called " + table.name(),
                        "The source's table of that name is a new one.",
                        "Run `pgtandem remove` for it first.")));
        obstacles.addAll(report.obstacles());
        Preflight.refuseIfAny(obstacles);
        report.warnings().forEach(warning -> LOG.warn("{}", warning.message()));
        report.plan().forEach(LOG::info);
    }

    private List<String> request(RequestStore.Kind kind, Map<Long, TableName> tables) {
        Preflight.refuseIfAny(names.problems());
        if (!tables.isEmpty()) {
            requests.add(kind, tables);
        }
        return tables.values().stream().map(TableName::toString).toList();
    }
}
