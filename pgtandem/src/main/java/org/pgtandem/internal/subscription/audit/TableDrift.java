package org.pgtandem.internal.subscription.audit;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.source.CatalogWatcher;
import org.pgtandem.internal.source.CatalogWatcher.Change;
import org.pgtandem.internal.source.CatalogWatcher.Observed;
import org.pgtandem.internal.source.CatalogWatcher.Overrides;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.source.ReplicaIdentityRepair;
import org.pgtandem.internal.target.store.MemberStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Applies the {@link CatalogWatcher} to a subscription's stored tables, and adds the checks that only a subscriber with
 * a target needs. {@link Audit} reacts to the results.
 */
public final class TableDrift {
    private static final String ENUMS =
            "SELECT enumtypid::regtype::text, string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum GROUP BY 1";

    private final PgConnection source;
    private final PgConnection target;
    private final StoredSubscription subscription;
    private final SubscriptionState state;
    private final TableStore tables;

    public TableDrift(PgConnection source, PgConnection target, StoredSubscription subscription) {
        this.source = source;
        this.target = target;
        this.subscription = subscription;
        this.state = subscription.state(target);
        this.tables = state.tables();
    }

    /**
     * Returns the ready tables that were altered, rewritten, dropped on either side, or removed from the publication.
     * It first repairs replica identities on the source.
     */
    List<StoredTable> changedTables() {
        List<StoredTable> stored = tables.all();
        new ReplicaIdentityRepair(
                        source, subscription.id(), subscription.settings().keyless())
                .repair();
        Map<Long, Long> memberships = new Publication(source, subscription).memberships();
        List<StoredTable> changed = new ArrayList<>();
        for (List<StoredTable> chunk : Lists.split(
                stored.stream()
                        .filter(table -> table.logged() && table.isMember())
                        .toList(),
                Tables.TABLES_PER_QUERY)) {
            Map<Long, Table> current =
                    Tables.read(source, chunk.stream().map(StoredTable::oid).toList());
            Set<String> missingOnTarget = Set.copyOf(target.queryStrings(
                    "SELECT name FROM unnest(?::text[]) name WHERE to_regclass(name) IS NULL",
                    chunk.stream().map(table -> table.targetName().sql()).toList()));
            for (StoredTable table : chunk) {
                if (table.isReady()
                        && (missingOnTarget.contains(table.targetName().sql())
                                || needsCopy(table, current.get(table.oid()), memberships))) {
                    changed.add(table);
                }
            }
        }
        return changed;
    }

    /**
     * Blocks the subscription if a replicated table has an unreplicated partition or child table, or uses an enum whose
     * labels differ. Both would make queries give different results on the two sides. This is for subscriptions that do
     * not replicate DDL.
     */
    void requireNoBlockingDrift(Relations relations) {
        Set<Long> replicated = Set.copyOf(tables.oids());
        Set<Relation> parents = relations.all().stream()
                .filter(table -> replicated.contains(table.oid()))
                .flatMap(table -> Stream.concat(Stream.of(table), relations.ancestors(table).stream()))
                .collect(toSet());
        for (Relation table : unreplicated(relations)) {
            relations.ancestors(table).stream()
                    .filter(parents::contains)
                    .findFirst()
                    .ifPresent(parent -> {
                        throw PgtandemException.blocked(Problem.of(
                                        "table " + parent.name() + " has a new "
                                                + (table.partition() ? "partition" : "child table") + " on the source, "
                                                + table.name() + ", which is not replicated",
                                        null,
                                        "Run `pgtandem add " + table.name() + "`.")
                                .at(parent.name().toString(), null, null));
                    });
        }
        Set<String> usedTypes = Set.copyOf(source.queryStrings(
                "SELECT DISTINCT coalesce(nullif(typelem, 0), nullif(typbasetype, 0), t.oid)::regtype::text FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = ANY (?::oid[]) AND t.oid >= 16384",
                replicated));
        Map<String, String> onTarget = enums(target);
        enums(source).forEach((type, labels) -> {
            String targetLabels = onTarget.getOrDefault(type, labels);
            if (usedTypes.contains(type) && !subscription.settings().noSchema() && !targetLabels.equals(labels)) {
                throw PgtandemException.blocked(Problem.of(
                        "type " + type + " has other labels on the source than on the target",
                        "The source has (" + labels + "), the target (" + targetLabels + ").",
                        "Make the same change on the target with ALTER TYPE."));
            }
        });
    }

    /**
     * Returns whether the table has changed so that it must be copied again. A change of storage that preserved the
     * values is stored, so that a later change is not mistaken for a rewrite.
     */
    private boolean needsCopy(StoredTable table, @Nullable Table now, Map<Long, Long> memberships) {
        if (now == null) {
            return true;
        }
        Set<Change> changes =
                CatalogWatcher.compare(table.publicationRelOid(), table.storage(), Observed.of(now, memberships));
        if (changes.contains(Change.ENTRY_CHANGED)
                || changes.contains(Change.REWRITTEN)
                || !table.mapping().isCurrentFor(now, source.major())) {
            return true;
        }
        if (changes.contains(Change.STORAGE_CHANGED)) {
            subscription.state(target).lifecycle().storageChanged(table, now.storage());
        }
        return false;
    }

    /** Returns the leaf tables that the user would expect to be replicated, but that are not. */
    public List<Relation> unreplicated(Relations relations) {
        Set<Long> accountedFor = new HashSet<>();
        state.requests()
                .pending()
                .forEach(request -> accountedFor.addAll(request.tables().keySet()));
        accountedFor.addAll(tables.oids());
        return expected(relations, table -> table.isLeafTable() && !accountedFor.contains(table.oid()));
    }

    /**
     * Like {@link #unreplicated}, for partitioned tables. If DDL is not replicated, only those that the user has added
     * are expected.
     */
    List<Relation> unreplicatedParents(Relations relations) {
        Set<Long> listed = state.relations().targetOids().keySet();
        Set<Long> added = state.members().addedParents();
        List<Relation> unlisted = relations.all().stream()
                .filter(table -> table.kind() == 'p' && !listed.contains(table.oid()))
                .toList();
        Set<Relation> expected = unlisted.isEmpty() || subscription.settings().ddl() == DdlMode.OFF
                ? Set.of()
                : Set.copyOf(expected(relations, Set.copyOf(unlisted)::contains));
        return unlisted.stream()
                .filter(table -> added.contains(table.oid()) || expected.contains(table))
                .toList();
    }

    private List<Relation> expected(Relations relations, Predicate<Relation> candidate) {
        MemberStore members = state.members();
        Set<Long> removed = members.removed();
        return CatalogWatcher.findNewRelations(
                relations,
                subscription.settings().selection(),
                new Overrides(members.addedParents(), removed),
                candidate);
    }

    private static Map<String, String> enums(PgConnection connection) {
        return connection.query(ENUMS, row -> Map.entry(row.text(1), row.text(2))).stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }
}
