package org.pgtandem.internal.target.ddl;

import static java.util.stream.Collectors.toSet;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ModelReader;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.Rebase;
import org.pgtandem.internal.schema.SchemaDelta;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;

/** Finds the target's objects that have the names of the roots that a command has changed. */
public final class Counterparts {
    private static final String NAMED = """
            SELECT place, found.*, pg_get_userbyid(found.owner) FROM unnest(?::name[], ?::name[], ?::oid[]) WITH ORDINALITY named (schema, name, catalog, place)
                JOIN pg_namespace n ON nspname = CASE catalog WHEN 2615 THEN name ELSE schema END, LATERAL (
                    SELECT n.oid, false, '', '', nspowner WHERE catalog = 2615
                    UNION ALL SELECT c.oid, NOT (%s), '', '', relowner FROM pg_class c WHERE catalog = 1259 AND relnamespace = n.oid AND relname = name
                    UNION ALL SELECT oid, false, '', '', typowner FROM pg_type WHERE catalog = 1247 AND typnamespace = n.oid AND typname = name
                    UNION ALL SELECT oid, false, oidvectortypes(proargtypes), (pg_identify_object(tableoid, oid, 0)).identity, proowner
                    FROM pg_proc WHERE catalog = 1255 AND pronamespace = n.oid AND proname = name) found (oid, built_in, arguments, identity, owner)
            """.formatted(Relation.IS_USER_RELATION);

    /** The catalog of default privileges. Those for a schema go with it, and the trigger does not describe them. */
    private static final long DEFAULT_PRIVILEGES = 826;

    private final Map<ObjectId, ObjectId> ids = new HashMap<>();
    private final Map<ObjectId, String> owners = new HashMap<>();
    private final Set<ObjectId> ofSystemOrExtension = new HashSet<>();

    /**
     * Looks up the roots.
     *
     * @param droppedRoutines the identities of the dropped routines, by OID. Their arguments' types may be gone too
     */
    public Counterparts(PgConnection target, List<SchemaObject> roots, Map<Long, String> droppedRoutines) {
        if (roots.isEmpty()) {
            return;
        }
        target.query(
                NAMED,
                row -> {
                    SchemaObject root = roots.get((int) row.number(1) - 1);
                    String dropped = droppedRoutines.get(root.id().oid());
                    if (root.kind() != Kind.ROUTINE
                            || (dropped == null
                                    ? areEqual(root.text(Property.ARGUMENTS), row.text(4))
                                    : areEqual(dropped, row.text(5)))) {
                        ids.put(root.id(), new ObjectId(root.id().catalog(), row.number(2), 0));
                        owners.put(root.id(), row.text(7));
                    }
                    return row.flag(3) && ofSystemOrExtension.add(root.id());
                },
                roots.stream().map(SchemaObject::schema).toList(),
                roots.stream().map(SchemaObject::name).toList(),
                roots.stream().map(root -> root.id().catalog()).toList());
    }

    /** Returns the roots of a change under the names that the target may have them by. */
    public static List<SchemaObject> toLookUp(SchemaDelta delta) {
        return Stream.concat(delta.before().roots().stream(), delta.added().filter(Counterparts::isReplaceable))
                .toList();
    }

    /** Whether CREATE OR REPLACE would overwrite an object of the same name that only the target has. */
    public static boolean isReplaceable(SchemaObject object) {
        return object.kind() == Kind.ROUTINE || object.kind() == Kind.VIEW;
    }

    private static boolean areEqual(String one, String other) {
        return Keywords.normalize(one).equals(Keywords.normalize(other));
    }

    public boolean has(ObjectId root) {
        return ids.containsKey(root);
    }

    /** Whether a root's counterpart belongs to another role than the root does. */
    boolean hasOtherOwner(SchemaObject root) {
        return has(root.id()) && !root.text(Property.OWNER).equals(owners.get(root.id()));
    }

    /** Whether a relation's counterpart belongs to the system or an extension, and so is the same thing on both sides. */
    boolean isBuiltIn(ObjectId relation) {
        return ofSystemOrExtension.contains(relation);
    }

    /** Reads the counterparts of a change's roots, with what depends on those that lose something, and matches their parts. */
    public Rebase rebase(PgConnection target, SchemaDelta delta) {
        Map<ObjectId, ObjectId> roots = new HashMap<>(ids);
        roots.keySet()
                .removeIf(id -> !delta.before().contains(id) && !delta.after().contains(id));
        Set<ObjectId> dependents = ModelReader.dependentsOf(
                target,
                roots.entrySet().stream()
                        .filter(root -> delta.takesSomethingFrom(root.getKey()))
                        .map(Map.Entry::getValue)
                        .toList());
        Set<String> names = delta.names();
        Set<ObjectId> lastingTables = delta.after().roots().stream()
                .filter(root -> root.kind() == Kind.TABLE)
                .flatMap(table -> Stream.ofNullable(roots.get(table.id())))
                .collect(toSet());
        SchemaModel model = ModelReader.readLocking(
                target,
                Stream.concat(
                                roots.values().stream(),
                                dependents.stream().filter(id -> id.catalog() != DEFAULT_PRIVILEGES))
                        .distinct()
                        .toList(),
                column -> column.kind() == Kind.COLUMN
                        && lastingTables.contains(column.parent())
                        && column.dependencies().isEmpty()
                        && !names.contains(column.name()));
        return new Rebase(delta.before(), delta.after(), model, roots);
    }
}
