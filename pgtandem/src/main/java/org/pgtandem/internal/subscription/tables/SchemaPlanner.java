package org.pgtandem.internal.subscription.tables;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.CatalogNameCheck;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Sequences;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.source.ExcludedObjects;
import org.pgtandem.internal.source.FullIdentities;
import org.pgtandem.internal.source.dump.AdoptedObjects;
import org.pgtandem.internal.source.dump.DumpEntry;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.source.dump.PgDump;
import org.pgtandem.internal.target.ddl.Dialect;
import org.pgtandem.internal.target.ddl.DumpTranslation;
import org.pgtandem.internal.target.globals.PublicSchema;
import org.pgtandem.internal.target.schema.CodeOwner;
import org.pgtandem.internal.target.schema.EntryScripts;
import org.pgtandem.internal.target.schema.MissingObjects;
import org.pgtandem.internal.target.schema.SchemaPlan;
import org.pgtandem.internal.target.schema.SchemaRoles;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Plans the schema of a new subscription, or of added tables, as one source snapshot sees it. */
public final class SchemaPlanner {
    private static final Logger LOG = LoggerFactory.getLogger(SchemaPlanner.class);

    private final CommandContext context;
    private final StoredSubscription subscription;
    private final SubscriptionSettings settings;
    private final Mapping mapping;
    private final PgConnection source;
    private final PgConnection reader;
    private final PgConnection target;
    private final SubscriptionState state;
    private final Supplier<Map<ObjectAddress, String>> codeOwners;
    private final Supplier<AdoptedObjects> adopted;
    private final Set<Long> changedTables = new HashSet<>();

    /** @param reader a source connection whose transaction uses the snapshot */
    public SchemaPlanner(
            CommandContext context,
            StoredSubscription subscription,
            PgConnection source,
            PgConnection reader,
            PgConnection target) {
        this.source = source;
        this.context = context;
        this.subscription = subscription;
        this.settings = subscription.settings();
        this.mapping = Mapping.of(context);
        this.reader = reader;
        this.target = target;
        this.state = subscription.state(target);
        this.adopted = new Lazy<>(() -> AdoptedObjects.find(reader, target));
        this.codeOwners = new Lazy<>(() ->
                settings.noOwner() && !settings.noSchema() ? new CodeOwner(reader, target).objectsToOwn() : Map.of());
    }

    public List<SchemaStep> planAll(String snapshot, Selection.Chosen chosen, boolean largeObjects) {
        SchemaPlan plan = newPlan(chosen);
        if (largeObjects) {
            plan.addLast(SchemaStep.LARGE_OBJECTS, "large objects", "");
        }
        if (!settings.noSchema()) {
            List<DumpEntry> dump = new PublicSchema(reader, target, settings)
                    .replaceIn(dump(snapshot, chosen, ExcludedObjects.of(reader, chosen)));
            addEntries(plan, chosen, dump, dump);
        }
        return plan.steps();
    }

    /** Returns the selection that consists of the tables admitted so far and the added tables. */
    public Selection.Chosen chosenWith(Set<Long> added) {
        List<Long> before = state.members().admittedWithParents();
        return settings.selection()
                .chooseExactly(
                        new Relations(reader, adopted.get().relations()),
                        Stream.concat(before.stream(), added.stream()).toList());
    }

    List<SchemaStep> planAdded(String snapshot, Set<Long> added, Selection.Chosen chosen) {
        Set<Long> before =
                chosen.tableOids().stream().filter(oid -> !added.contains(oid)).collect(toSet());
        Relations relations = chosen.relations();
        SchemaPlan plan = newPlan(chosen);
        if (!settings.noSchema()) {
            ExcludedObjects excluded = ExcludedObjects.of(reader, chosen);
            excluded.problem().ifPresent(problem -> {
                throw PgtandemException.blocked(problem);
            });
            if (!excluded.dependents().isEmpty()) {
                LOG.info(
                        "left out, because they depend on what is not replicated: {}",
                        Lists.abbreviate(excluded.dependents()));
            }
            List<DumpEntry> dump = dump(snapshot, chosen, excluded);
            Set<Long> ancestors = chosen.tables().stream()
                    .filter(table -> added.contains(table.oid()))
                    .flatMap(table -> relations.ancestors(table).stream())
                    .map(Relation::oid)
                    .collect(toSet());
            addEntries(
                    plan, chosen, dump, new MissingObjects(reader, target, dump, before).forTables(added, ancestors));
        }
        return plan.steps();
    }

    /** Plans the steps that create missing objects, which must not contain replicated rows. */
    public List<SchemaStep> planMissing(String snapshot, Set<ObjectAddress> missing, Selection.Chosen chosen) {
        SchemaPlan plan = newPlan(chosen);
        List<DumpEntry> dump = dump(snapshot, chosen, ExcludedObjects.of(reader, chosen));
        addEntries(
                plan,
                chosen,
                dump,
                new MissingObjects(reader, target, dump, Set.copyOf(chosen.tableOids())).forObjects(missing));
        return plan.steps();
    }

    private SchemaPlan newPlan(Selection.Chosen chosen) {
        return new SchemaPlan(
                reader,
                chosen,
                new EntryScripts(
                        target, settings.noOwner(), codeOwners.get(), FullIdentities.originalIdentities(reader)),
                state.steps().firstUnusedNumber());
    }

    private List<DumpEntry> dump(String snapshot, Selection.Chosen chosen, ExcludedObjects excluded) {
        List<TableName> skipped = Stream.concat(
                        chosen.leftOut().stream().filter(Relation::isTable).map(Relation::name),
                        CloudProviders.tables(reader).stream())
                .toList();
        PgDump program = PgDump.find(context.pgBin(), context.source(), reader.major(), target.major());
        List<DumpEntry> dump;
        try {
            dump = program.dump(
                    CommandContext.snapshotSessionName(subscription.id()), snapshot, skipped, adopted.get());
        } catch (PgtandemException failure) {
            requireSameNames(chosen);
            throw failure;
        }
        requireSameNames(chosen);
        boolean fenced = new Fence(reader).isDatabaseFenced();
        return SchemaPlan.entriesToRestore(dump, excluded, settings.noPrivileges()).stream()
                .filter(entry -> !fenced || !isGrantOnLargeObjectFunction(entry))
                .toList();
    }

    private static boolean isGrantOnLargeObjectFunction(DumpEntry entry) {
        return entry.kind().equals("ACL")
                && entry.schema().equals("pg_catalog")
                && entry.name().matches("FUNCTION \"?lo(_|write).*");
    }

    /** Fails if DDL may have spoiled the dump. It has not if it changed only tables that are left out, with their dependents. */
    private void requireSameNames(Selection.Chosen chosen) {
        Set<Long> changed = new HashSet<>(CatalogNameCheck.changedSince(reader, source));
        chosen.leftOut().forEach(relation -> changed.remove(relation.oid()));
        if (!changed.isEmpty()) {
            changedTables.addAll(changed);
            throw Failures.transientFailure(
                    "DDL changed the source's schema while we were reading it; migrations must pause for that long");
        }
    }

    /** Returns the tables whose DDL has made a plan fail, or nothing if a plan without them would fail too. */
    public Set<Long> changedTables() {
        return changedTables.contains(CatalogNameCheck.OTHER_OBJECTS) ? Set.of() : changedTables;
    }

    /**
     * Returns the relations that accompany the replicated tables to the target, such as views, sequences and
     * partitioned tables.
     */
    public Map<Long, TargetName> otherRelations(Selection.Chosen chosen) {
        Set<Relation> skipped = new HashSet<>(chosen.leftOut());
        skipped.addAll(chosen.tables());
        Set<ObjectAddress> leftOut = ExcludedObjects.of(reader, chosen).objects();
        return Stream.concat(
                        chosen.relations().all().stream()
                                .filter(relation -> relation.kind() != 'S'
                                        && !skipped.contains(relation)
                                        && !leftOut.contains(ObjectAddress.ofRelation(relation.oid()))),
                        Sequences.replicatedWith(reader, chosen).stream())
                .collect(Collectors.toMap(Relation::oid, relation -> mapping.targetName(relation.name())));
    }

    private void addEntries(SchemaPlan plan, Selection.Chosen chosen, List<DumpEntry> dump, List<DumpEntry> wanted) {
        if (wanted.isEmpty()) {
            return;
        }
        List<DumpEntry> mapped = mapping.definitions(wanted);
        DumpTranslation translation = new DumpTranslation(new Dialect(reader.major(), target.major()), mapped);
        plan.addEntries(dump, mapped.stream().map(translation::translate).toList());
        Set<ObjectAddress> created = wanted.stream().map(DumpEntry::address).collect(toSet());
        Mapping filtering =
                mapping.withFilters(subscription.state(target).filters().all());
        for (Relation table : chosen.tables()) {
            Filter filter = filtering.filterOf(chosen.relations(), table);
            if (!filter.columns().isEmpty() && created.contains(ObjectAddress.ofRelation(table.oid()))) {
                allowNulls(plan, chosen.relations(), table, filter);
            }
        }
        new SchemaRoles(reader, target, settings).createMissing();
        if (settings.noOwner()) {
            addCodeOwner(plan, !Collections.disjoint(created, codeOwners.get().keySet()));
        }
        context.reached(FaultPoint.ROLES_CREATED);
    }

    private void addCodeOwner(SchemaPlan plan, boolean needed) {
        CodeOwner role = new CodeOwner(reader, target);
        if (needed) {
            target.inTransaction(role::createIfMissing);
        }
        if (role.exists()) {
            plan.addDefinition(SchemaStep.CODE_OWNER, role.name(), "");
        }
    }

    /**
     * Drops NOT NULL from the columns that a filter excludes. Such a column still exists on the target, because views
     * and indexes may refer to it, but it receives no values.
     */
    private void allowNulls(SchemaPlan plan, Relations relations, Relation table, Filter filter) {
        List<Relation> fromTop = new ArrayList<>(table.partition() ? relations.ancestors(table) : List.of());
        Collections.reverse(fromTop);
        fromTop.add(table);
        for (Column column : Tables.read(reader, table.oid()).orElseThrow().columns()) {
            if (column.required() && !filter.includes(column)) {
                plan.addDefinition(
                        "NULLS IN",
                        table.name() + "." + Sql.readable(column.name()),
                        fromTop.stream()
                                .map(each -> "ALTER TABLE "
                                        + mapping.targetName(each.name()).sql() + " ALTER "
                                        + Sql.identifier(column.name()) + " DROP NOT NULL;")
                                .collect(joining()));
            }
        }
    }
}
