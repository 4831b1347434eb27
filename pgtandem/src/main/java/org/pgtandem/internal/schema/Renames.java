package org.pgtandem.internal.schema;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.schema.SchemaStatement.Effect;

/**
 * Writes the statements that rename objects and move them between schemas, and creates the new schemas. An object whose
 * new name is still taken, or that holds a name until it is dropped last, first gets a temporary name.
 */
final class Renames {
    private final ModelChange change;
    private final SchemaModel after;
    private final Map<ObjectId, SchemaObject> current = new HashMap<>();
    private final List<SchemaStatement> statements = new ArrayList<>();

    Renames(ModelChange change) {
        this.change = change;
        this.after = change.after();
        List<SchemaObject> present = change.before().all().stream()
                .filter(object -> !change.isRemoved(object.id()) || change.isRemovedLast(object.id()))
                .toList();
        change.before().all().forEach(object -> current.put(object.id(), object));
        Map<String, String> schemaNames = new HashMap<>();
        present.stream()
                .filter(object -> object.kind() == Kind.SCHEMA)
                .forEach(schema -> schemaNames.put(
                        schema.name(),
                        after.find(schema.id()).map(SchemaObject::name).orElse("")));
        Set<List<Object>> taken = present.stream().map(Renames::claimOf).collect(toSet());
        Set<List<Object>> wanted = after.all().stream().map(Renames::claimOf).collect(toSet());
        List<SchemaObject> moving = new ArrayList<>();
        // A routine is named by its argument types, so it comes before the types here, and after them below.
        for (SchemaObject old : present.stream()
                .sorted((a, b) -> Boolean.compare(b.kind() == Kind.ROUTINE, a.kind() == Kind.ROUTINE))
                .toList()) {
            SchemaObject now = change.isRemoved(old.id()) ? null : after.get(old.id());
            boolean moves = now != null
                    && !schemaNames.getOrDefault(old.schema(), old.schema()).equals(now.schema());
            boolean isRenamed = now != null && !old.name().equals(now.name());
            if (now != null && (moves || isRenamed)) {
                moving.add(now);
            }
            if (now == null ? wanted.contains(claimOf(old)) : moves || (isRenamed && taken.contains(claimOf(now)))) {
                rename(old.id(), old.withTemporaryName().name());
            }
        }
        moving.stream().filter(now -> now.kind() == Kind.SCHEMA).forEach(now -> rename(now.id(), now.name()));
        after.all().stream()
                .filter(object -> object.kind() == Kind.SCHEMA && change.isAdded(object.id()))
                .forEach(schema -> add(schema, "CREATE SCHEMA " + schema.sqlName()));
        moving.stream().filter(now -> now.kind() != Kind.ROUTINE).forEach(this::finish);
        moving.stream().filter(now -> now.kind() == Kind.ROUTINE).forEach(now -> {
            current.put(now.id(), get(now.id()).withThoseOf(now, Property.ARGUMENTS));
            finish(now);
        });
    }

    List<SchemaStatement> statements() {
        return statements;
    }

    /** Returns the first model, with the names that its objects have after these statements. */
    SchemaModel result() {
        return new SchemaModel(current.values());
    }

    /**
     * Returns a key that is equal for objects whose names could collide. It ignores the schema, whose name may be changing
     * too. A key's name is also that of its index.
     */
    static List<Object> claimOf(SchemaObject object) {
        return switch (object.kind()) {
            case COLUMN, LABEL, TRIGGER, RULE, POLICY ->
                List.of(object.kind(), String.valueOf(object.parent()), object.name());
            case SCHEMA, ROUTINE -> List.of(object.kind(), object.name());
            default -> List.of(object.name());
        };
    }

    private void finish(SchemaObject now) {
        SchemaObject old = get(now.id());
        if (!old.schema().equals(now.schema())) {
            // A table takes the sequences that it owns along.
            boolean isOwned = old.has(Property.IDENTITY)
                    || change.before().partsOf(old.id(), Kind.SEQUENCE_OWNERSHIP).stream()
                            .anyMatch(link -> !change.isRemoved(link.id()));
            if (!isOwned) {
                add(now, "ALTER " + after.designation(old) + " SET SCHEMA " + Sql.identifier(now.schema()));
            }
            current.put(old.id(), old.renamed(now.schema(), old.name()));
        }
        rename(now.id(), now.name());
    }

    private void rename(ObjectId id, String name) {
        SchemaObject old = get(id);
        SchemaObject root = old.parent() == null ? old : get(old.parent());
        boolean followsAnother = old.has(Property.OF_CONSTRAINT)
                || (old.has(Property.INHERITED)
                        && old.kind() != Kind.INDEX
                        && !old.isKey()
                        && !old.isForeignKey()
                        && change.keepsAParent(root));
        String alter = "ALTER " + (root.kind() == Kind.VIEW ? "TABLE" : root.kind().keyword) + " " + root.sqlName();
        String names = old.sqlName() + " TO " + Sql.identifier(name);
        String sql = switch (old.kind()) {
            case EXTENSION, OTHER, INHERITANCE, DEFAULT_PRIVILEGES -> "";
            case LABEL -> alter + " RENAME VALUE " + Sql.literal(old.name()) + " TO " + Sql.literal(name);
            case COLUMN -> alter + (root.kind() == Kind.COMPOSITE ? " RENAME ATTRIBUTE " : " RENAME COLUMN ") + names;
            case CONSTRAINT -> alter + " RENAME CONSTRAINT " + names;
            case INDEX ->
                "ALTER INDEX " + Sql.identifier(root.schema()) + "." + old.sqlName() + " RENAME TO "
                        + Sql.identifier(name);
            case TRIGGER, RULE, POLICY ->
                "ALTER " + old.kind().keyword + " " + old.sqlName() + " ON " + root.sqlName() + " RENAME TO "
                        + Sql.identifier(name);
            default -> "ALTER " + after.designation(old) + " RENAME TO " + Sql.identifier(name);
        };
        if (sql.isEmpty() || old.name().equals(name)) {
            return;
        }
        if (!followsAnother) {
            statements.add(SchemaStatement.of(change.before(), change.before().get(id), Effect.DEFINES, sql));
        }
        if (old.kind() == Kind.SCHEMA) {
            current.replaceAll(
                    (unused, each) -> each.schema().equals(old.name()) ? each.renamed(name, each.name()) : each);
        }
        current.put(id, old.renamed(old.schema(), name));
    }

    private SchemaObject get(ObjectId id) {
        return requireNonNull(current.get(id));
    }

    private void add(SchemaObject subject, String sql) {
        statements.add(SchemaStatement.of(after, subject, Effect.DEFINES, sql));
    }
}
