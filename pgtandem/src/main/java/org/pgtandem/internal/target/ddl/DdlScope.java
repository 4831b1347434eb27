package org.pgtandem.internal.target.ddl;

import static java.util.stream.Collectors.toSet;

import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.DroppedObject;
import org.pgtandem.internal.source.ddl.RelationInfo;
import org.pgtandem.internal.target.store.RelationStore;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableStore;

/**
 * Knows which of a command's relations are replicated to the target before the command runs, and decides from that
 * whether the command is replayed.
 */
final class DdlScope {
    /** Resolves a relation name on a search path. For an index it returns the index's table. */
    private static final String RESOLVE = """
            SELECT c.oid, nspname, c.relname, c.relkind IN ('r', 'p') AND
            """ + Relation.IS_USER_RELATION + """
            FROM pg_class named JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN pg_index ON indexrelid = named.oid,
                LATERAL (SELECT oid, relname, relkind, relowner FROM pg_class WHERE oid = coalesce(indrelid, named.oid)) c
            WHERE named.relname = ?::name AND nspname = ANY (?::name[]) ORDER BY array_position(?::name[], nspname) LIMIT 1
            """;

    private final PgConnection target;
    private final String id;
    private final DdlCommand command;
    private final TableStore tables;
    private final RelationStore relations;
    private final Map<Long, StoredTable> storedTables;
    private final Set<Long> otherRelations;

    DdlScope(PgConnection target, String id, DdlCommand command) {
        this.target = target;
        this.id = id;
        this.command = command;
        SubscriptionState state = new SubscriptionState(target, id);
        this.tables = state.tables();
        this.relations = state.relations();
        Set<Long> oids = new HashSet<>(command.involvedRelations());
        command.delta().ifPresent(delta -> oids.addAll(delta.relationOids()));
        this.storedTables = tables.withOids(oids).stream().collect(Collectors.toMap(StoredTable::oid, table -> table));
        this.otherRelations = relations.mappedAmong(oids);
    }

    /**
     * Returns the replicated table with this source OID. A table that is still joining the publication does not count,
     * because its definition will come from a later snapshot.
     */
    Optional<StoredTable> replicatedTable(long oid) {
        return Optional.ofNullable(storedTables.get(oid)).filter(StoredTable::isAdmitted);
    }

    List<StoredTable> replicatedTablesAmong(Collection<Long> oids) {
        return oids.stream()
                .map(this::replicatedTable)
                .flatMap(Optional::stream)
                .toList();
    }

    boolean isStored(long oid) {
        return storedTables.containsKey(oid);
    }

    boolean isReplicated(long oid) {
        return otherRelations.contains(oid) || replicatedTable(oid).isPresent();
    }

    /** Whether the command is to alter, drop or create a relation on the target too. */
    boolean hasOrGets(long oid) {
        RelationInfo relation = command.relations().get(oid);
        if (relation != null && relation.created()) {
            return isReplicated(oid) || (relation.selected() && !isStored(oid));
        }
        return isReplicated(oid)
                && !(otherRelations.contains(oid)
                        && command.droppedRelations().contains(oid)
                        && relations.isSequenceUsedOnlyByOtherTables(oid));
    }

    /** Whether the command's objects depend on a relation that the target does not have. */
    boolean lacksDependencies() {
        Set<Long> created = command.created().stream().map(RelationInfo::oid).collect(toSet());
        return command.dependencies().stream().anyMatch(oid -> !isReplicated(oid) && !created.contains(oid));
    }

    /** Whether the command concerns anything that the target has, or should have. */
    boolean includesCommand() {
        if (command.changedRelations().isEmpty() && new ExcludedSchemas(target, id).areAffectedBy(command)) {
            return false;
        }
        if (command.isDrop()) {
            return command.is("DROP OWNED")
                    || command.dropped().stream()
                            .anyMatch(dropped -> (dropped.original() || dropped.isSelectable()) && includes(dropped));
        }
        if (command.subjects().isEmpty() || command.is("CREATE SCHEMA", "IMPORT FOREIGN SCHEMA")) {
            return !command.subjects().isEmpty();
        }
        List<RelationInfo> created = command.created();
        if (!created.isEmpty() && !command.tag().startsWith("ALTER ")) {
            RelationInfo main = created.stream()
                    .filter(relation -> relation.kind() != 'S')
                    .findFirst()
                    .orElse(created.get(0));
            return isReplicated(main.oid()) || (main.selected() && !isStored(main.oid()) && !lacksDependencies());
        }
        List<Long> subjects =
                command.subjects().stream().filter(oid -> oid != 0).toList();
        return subjects.isEmpty() ? !lacksDependencies() : subjects.stream().anyMatch(this::isReplicated);
    }

    boolean includes(DroppedObject dropped) {
        if (otherRelations.contains(dropped.relation())
                && relations.isSequenceUsedOnlyByOtherTables(dropped.relation())) {
            return false;
        }
        return dropped.isSelectable()
                ? isReplicated(dropped.relation())
                : dropped.partOf() == 0 || isReplicated(dropped.partOf());
    }

    /**
     * Whether a name from the statement resolves to a relation on the target, other than a table that this subscription
     * does not replicate.
     */
    boolean resolvesOnTarget(List<String> name) {
        if (name.isEmpty() || command.sessionContext().isTemporary(name)) {
            return false;
        }
        List<String> path = name.size() > 1
                ? List.of(name.get(name.size() - 2))
                : Stream.concat(Stream.of("pg_catalog"), command.sessionContext().searchPath().stream())
                        .toList();
        return target.queryFirst(
                        RESOLVE,
                        row -> new Found(row.number(1), new TargetName(row.text(2), row.text(3)), row.flag(4)),
                        name.get(name.size() - 1),
                        path,
                        path)
                .filter(found ->
                        !found.isUserTable() || tables.hasName(found.name()) || relations.hasTarget(found.oid()))
                .isPresent();
    }

    private record Found(long oid, TargetName name, boolean isUserTable) {}
}
