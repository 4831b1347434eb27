package org.pgtandem.internal.schema;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/**
 * Gives the first model of a delta the texts that the differ needs of it. The server could not print those, and where there
 * is no target, no {@link Rebase} supplies them.
 */
public final class EarlierTexts {
    private final SchemaDelta delta;
    private final Set<Long> dropped;
    private final Map<Long, String> droppedRoutines;
    private final Map<List<Object>, SchemaObject> added = new HashMap<>();

    private EarlierTexts(SchemaDelta delta, Set<Long> dropped, Map<Long, String> droppedRoutines) {
        this.delta = delta;
        this.dropped = dropped;
        this.droppedRoutines = droppedRoutines;
        delta.added().forEach(object -> added.put(placeOf(object), object));
    }

    /**
     * Returns the completed first model.
     *
     * @param dropped the OIDs of the objects that the server has reported as dropped
     * @param droppedRoutines the identities of the dropped routines, by OID
     */
    public static SchemaModel complete(SchemaDelta delta, Set<Long> dropped, Map<Long, String> droppedRoutines) {
        return delta.before().map(new EarlierTexts(delta, dropped, droppedRoutines)::complete);
    }

    private SchemaObject complete(SchemaObject old) {
        if (delta.after().contains(old.id())) {
            return old;
        }
        return switch (old.kind()) {
            case INDEX, CONSTRAINT -> withSuccessorsDefinition(old);
            case ROUTINE -> withArguments(old);
            case SEQUENCE, INHERITANCE -> withTable(old);
            default -> old;
        };
    }

    /** What is gone without having been dropped was rebuilt by the server, for a column that got another type. */
    private SchemaObject withSuccessorsDefinition(SchemaObject old) {
        SchemaObject successor = added.get(placeOf(old));
        return successor == null || dropped.contains(old.id().oid())
                ? old
                : old.withThoseOf(successor, Property.DEFINITION);
    }

    /** The types of a dropped routine's arguments may be gone too. */
    private SchemaObject withArguments(SchemaObject routine) {
        String identity = droppedRoutines.get(routine.id().oid());
        if (identity == null) {
            return routine;
        }
        String arguments = identity.replaceFirst("^" + PrintedNames.PATTERN + "\\." + PrintedNames.PATTERN + "\\(", "");
        return routine.with(Property.ARGUMENTS, new Property(arguments.substring(0, arguments.length() - 1), ""));
    }

    /** The server prints a dropped table as its OID. */
    private SchemaObject withTable(SchemaObject old) {
        return old.dependencies().stream()
                .flatMap(id -> delta.before().find(id.withoutNumber()).stream())
                .filter(table -> table.kind() == Kind.TABLE && old.has(Property.OF_TABLE))
                .findFirst()
                .map(table -> old.with(Property.OF_TABLE, new Property(table.sqlName(), "")))
                .orElse(old);
    }

    private static List<Object> placeOf(SchemaObject object) {
        return List.of(object.kind(), Objects.toString(object.parent()), object.name());
    }
}
