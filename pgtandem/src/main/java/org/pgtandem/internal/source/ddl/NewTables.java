package org.pgtandem.internal.source.ddl;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.SchemaDelta;

/**
 * Consecutive commands that create tables and add to them before they have rows. They have the same effect as one command
 * that creates those tables in their final form, which takes a target much less work.
 */
public final class NewTables {
    /** Each new relation holds a few locks until the target commits, and the server has room for only some thousands. */
    private static final int MAX_RELATIONS = 200;

    private static final int MAX_COMMANDS = 2000;

    private final List<DdlCommand> commands = new ArrayList<>();
    private final Map<Long, RelationInfo> relations = new LinkedHashMap<>();
    private final Set<Long> withRows = new HashSet<>();

    /** Whether a table has a parent. What a later command adds to either depends on its ONLY, and on the order. */
    private boolean inherits;

    /** Adds a command if it can be merged with the others. Returns whether it was added. */
    public boolean tryAdd(DdlCommand command) {
        if (!fits(command)) {
            return false;
        }
        commands.add(command);
        inherits |= hasLink(command);
        command.relations().forEach((oid, relation) -> relations.merge(oid, relation, RelationInfo::withDefinitionOf));
        return true;
    }

    /** Notes that a row has come for a relation. Returns false if it is not one of these tables. */
    public boolean tryNoteRow(long oid) {
        if (relations.containsKey(oid)) {
            withRows.add(oid);
        }
        return relations.containsKey(oid);
    }

    public List<DdlCommand> commands() {
        return commands;
    }

    /** Returns the OIDs of the tables and their sequences. */
    public Set<Long> relations() {
        return relations.keySet();
    }

    public Set<Long> withRows() {
        return withRows;
    }

    /** Returns the one command, which has no text. There must be at least one. */
    public DdlCommand merged() {
        DdlCommand first = commands.get(0);
        DdlCommand last = commands.get(commands.size() - 1);
        return new DdlCommand(
                last.xid(),
                first.skipId(),
                last.commit(),
                false,
                first.sessionContext(),
                Optional.empty(),
                Optional.empty(),
                List.copyOf(relations.keySet()),
                Optional.empty(),
                List.of(),
                relations,
                Set.of(),
                Set.of(),
                Optional.of(SchemaDelta.creating(commands.stream()
                        .map(command -> command.delta().orElseThrow())
                        .toList())));
    }

    private boolean fits(DdlCommand command) {
        boolean continues = !commands.isEmpty()
                && (command.is("CREATE TABLE")
                        || (command.is("ALTER TABLE", "CREATE INDEX", "COMMENT", "GRANT")
                                && !inherits
                                && !hasLink(command)))
                && command.sessionContext()
                        .role()
                        .equals(commands.get(0).sessionContext().role());
        if (!(commands.isEmpty() ? command.is("CREATE TABLE") : continues)
                || commands.size() >= MAX_COMMANDS
                || (relations.size() >= MAX_RELATIONS && command.is("CREATE TABLE"))
                || command.nested()
                || command.failure().isPresent()
                || !command.dropped().isEmpty()) {
            return false;
        }
        return command.delta()
                        .filter(delta -> delta.onlyAdds()
                                && !delta.showsNoChange()
                                && !delta.exceedsTheDiffer()
                                && !delta.mayChangeWords())
                        .filter(delta -> delta.after().roots().stream()
                                .allMatch(root -> root.id().isRelation()
                                        && isNew(root.id().oid(), command)
                                        && !withRows.contains(root.id().oid())))
                        .isPresent()
                && command.dependencies().stream().allMatch(oid -> isNew(oid, command))
                && command.relations().values().stream()
                        .allMatch(relation -> isNew(relation.oid(), command)
                                && !withRows.contains(relation.oid())
                                && isPlain(relation));
    }

    private static boolean hasLink(DdlCommand command) {
        return command.delta().stream()
                .flatMap(SchemaDelta::objects)
                .anyMatch(object -> object.kind() == Kind.INHERITANCE);
    }

    private boolean isNew(long oid, DdlCommand command) {
        RelationInfo relation = command.relations().get(oid);
        return relations.containsKey(oid) || (relation != null && relation.created());
    }

    /** Whether a relation is replicated, and the stream has had every row that it has ever had. */
    private boolean isPlain(RelationInfo relation) {
        RelationInfo earlier = relations.getOrDefault(relation.oid(), relation);
        return relation.selected()
                && relation.rewriteReasons() == 0
                && relation.membership() == earlier.membership()
                && (relation.table().isEmpty() || (relation.membership() != 0 && !relation.createdWithRows()));
    }
}
