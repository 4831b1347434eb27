package org.pgtandem.internal.schema;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.schema.SchemaStatement.Effect;

/** Writes the statements that change the properties of an object, which has its final name by then. */
final class Alterations {
    private final ModelChange change;
    private final SchemaModel model;
    private final Set<ObjectId> emptyTables;

    Alterations(ModelChange change, Set<ObjectId> emptyTables) {
        this.change = change;
        this.model = change.after();
        this.emptyTables = emptyTables;
    }

    /** Returns a storage parameter's name for SQL, given its key. */
    static String option(String key) {
        return Stream.of(key.substring(Property.OPTION.length()).split("\\.", -1))
                .map(Sql::readable)
                .collect(joining("."));
    }

    List<SchemaStatement> alter(SchemaObject old, SchemaObject now) {
        return new Of(old, now).statements();
    }

    /** Returns the statements that come after every index is built. */
    List<SchemaStatement> last() {
        return model.all().stream()
                .filter(change::revokesExecutionLast)
                .flatMap(routine ->
                        Privileges.revocations(routine.with(Privileges.PUBLIC_EXECUTE, Property.of("")), routine, model)
                                .stream()
                                .map(sql -> SchemaStatement.of(model, routine, Effect.ANNOTATES, sql)))
                .toList();
    }

    private static boolean isEnum(SchemaModel model, ObjectId id) {
        return model.find(id).filter(type -> type.kind() == Kind.ENUM).isPresent();
    }

    /** The statements for one object. */
    private final class Of {
        private final SchemaObject old;
        private final SchemaObject now;
        private final SchemaObject root;
        private final List<SchemaStatement> statements = new ArrayList<>();

        Of(SchemaObject old, SchemaObject now) {
            this.old = old;
            this.now = now;
            this.root = model.rootOf(now);
        }

        List<SchemaStatement> statements() {
            // A role that becomes the owner must not lose an owner's privileges, so revoking comes first. The owner
            // comes next, because the statements that follow can run code as the owner.
            Privileges.revocations(withoutWhatIsRevokedLast(), now, model).forEach(sql -> add(Effect.ANNOTATES, sql));
            if (changed(Property.OWNER) && now.has(Property.OWNER) && !hasItsTablesOwner()) {
                add(
                        Effect.SETS_OWNER,
                        "ALTER " + model.designation(now) + " OWNER TO " + Sql.identifier(now.text(Property.OWNER)));
            }
            alterDefinition();
            alterOptions();
            Privileges.grants(withoutGrantsRevokedOnTheTable(), now, model).forEach(sql -> add(Effect.ANNOTATES, sql));
            Privileges.ofOwner(old, now, model).forEach(sql -> add(Effect.ANNOTATES, sql));
            if (changed(Property.COMMENT)) {
                add(
                        Effect.ANNOTATES,
                        "COMMENT ON " + model.designation(now) + " IS "
                                + now.find(Property.COMMENT).map(Sql::literal).orElse("NULL"));
            }
            return statements;
        }

        private void alterDefinition() {
            String alter = "ALTER " + model.designation(now);
            switch (now.kind()) {
                case TABLE -> alterTable(alter);
                case COLUMN -> alterColumn();
                case SEQUENCE -> alterSequence(alter);
                case INDEX -> alterIndex();
                case TRIGGER, RULE -> setFiringMode();
                case EXTENSION ->
                    addIf(
                            Property.VERSION,
                            Effect.DEFINES,
                            alter + " UPDATE TO " + Sql.literal(now.text(Property.VERSION)));
                case DOMAIN ->
                    addIf(
                            Property.NOT_NULL,
                            Effect.EVALUATES,
                            alter + (now.has(Property.NOT_NULL) ? " SET" : " DROP") + " NOT NULL");
                case ROUTINE ->
                    addIf(
                            Property.DEFINITION,
                            Effect.DEFINES,
                            now.text(Property.DEFINITION).strip());
                case DEFAULT ->
                    addIf(
                            Property.DEFINITION,
                            Effect.DEFINES,
                            Creations.alterDefault(now, model) + " SET DEFAULT " + now.text(Property.DEFINITION));
                case VIEW -> {
                    if (changed(Property.DEFINITION) || change.isEmptiedView(now.id())) {
                        add(Effect.DEFINES, "CREATE OR REPLACE VIEW " + Creations.viewDefinition(now));
                    }
                }
                case CONSTRAINT -> {
                    if (old.has(Property.NOT_VALID) && !now.has(Property.NOT_VALID)) {
                        add(
                                now.isForeignKey() ? Effect.CHECKS_FOREIGN_KEY : Effect.EVALUATES,
                                "ALTER " + root.kind().keyword + " " + root.sqlName() + " VALIDATE CONSTRAINT "
                                        + now.sqlName());
                    }
                }
                default -> {}
            }
        }

        private void alterTable(String alter) {
            addIf(
                    Property.UNLOGGED,
                    Effect.DEFINES,
                    alter + (now.has(Property.UNLOGGED) ? " SET UNLOGGED" : " SET LOGGED"));
            addIf(
                    Property.ACCESS_METHOD,
                    Effect.DEFINES,
                    alter + " SET ACCESS METHOD "
                            + Sql.identifier(now.find(Property.ACCESS_METHOD).orElse("heap")));
            addIf(
                    Property.ROW_SECURITY,
                    Effect.DEFINES,
                    alter + (now.has(Property.ROW_SECURITY) ? " ENABLE" : " DISABLE") + " ROW LEVEL SECURITY");
            addIf(
                    Property.FORCED_ROW_SECURITY,
                    Effect.DEFINES,
                    alter + (now.has(Property.FORCED_ROW_SECURITY) ? "" : " NO") + " FORCE ROW LEVEL SECURITY");
            // An identity that uses an index is set with that index.
            if (!now.text(Property.REPLICA_IDENTITY).equals("INDEX")) {
                addIf(
                        Property.REPLICA_IDENTITY,
                        Effect.DEFINES,
                        alter + " REPLICA IDENTITY "
                                + now.find(Property.REPLICA_IDENTITY).orElse("DEFAULT"));
            }
        }

        private void alterColumn() {
            String column = " " + root.sqlName() + " ALTER " + now.sqlName();
            boolean followsParent = old.has(Property.INHERITED)
                    && change.keepsAParent(root)
                    && (model.originsOf(now).isEmpty()
                            ? now.has(Property.INHERITED)
                            : change.lastingOriginsOf(now).stream().anyMatch(origin -> !change.isAdded(origin.id())));
            if (root.kind() == Kind.COMPOSITE && change.isRetyped(now.id())) {
                add(
                        Effect.EVALUATES,
                        "ALTER TYPE " + root.sqlName() + " ALTER ATTRIBUTE " + now.sqlName() + " TYPE "
                                + Creations.typeOf(now));
            }
            if (root.kind() != Kind.TABLE && root.kind() != Kind.MATERIALIZED_VIEW) {
                return;
            }

            boolean retyped = !change.isAdded(now.id()) && change.isRetyped(now.id());
            if (retyped && !followsParent) {
                add(Effect.EVALUATES, "ALTER TABLE" + column + " TYPE " + Creations.typeOf(now) + conversion());
            }
            if (now.has(Property.GENERATED)) {
                addIf(
                        Property.DEFINITION,
                        Effect.EVALUATES,
                        "ALTER TABLE" + column + " SET EXPRESSION AS (" + now.text(Property.DEFINITION) + ")");
            }
            alterNotNull("ALTER TABLE" + column);
            String only = "ALTER TABLE ONLY" + column;
            addIf(
                    Property.STATISTICS,
                    Effect.DEFINES,
                    only + " SET STATISTICS " + now.find(Property.STATISTICS).orElse("-1"));
            // Another type resets these two.
            if (retyped ? now.has(Property.STORAGE) : changed(Property.STORAGE)) {
                add(
                        Effect.DEFINES,
                        only + " SET STORAGE " + now.find(Property.STORAGE).orElse(old.text(Property.TYPE_STORAGE)));
            }
            if (retyped ? now.has(Property.COMPRESSION) : changed(Property.COMPRESSION)) {
                add(
                        Effect.DEFINES,
                        only + " SET COMPRESSION "
                                + now.find(Property.COMPRESSION).orElse("DEFAULT"));
            }
        }

        /**
         * Returns the USING clause for another type. Where the source needed no rewrite, neither does the cast. Where it
         * did, the model does not know the source's expression, and the caller must copy the rows.
         */
        private String conversion() {
            if (now.has(Property.GENERATED)) {
                return "";
            }
            if (emptyTables.contains(root.id())) {
                return " USING NULL";
            }
            // No cast leads to or from an enum, or between a type and its replacement, except through text.
            boolean throughText =
                    old.dependencies().stream().anyMatch(id -> change.isRemoved(id) || isEnum(change.before(), id))
                            || now.dependencies().stream().anyMatch(id -> isEnum(model, id));
            return " USING " + now.sqlName() + (throughText ? "::pg_catalog.text" : "") + "::"
                    + now.text(Property.TYPE);
        }

        /** A parent's statement also reaches its children, so a child's own state is set again after it. */
        private void alterNotNull(String alter) {
            boolean parentChanged = model.originsOf(now).stream()
                    .anyMatch(origin -> change.isAdded(origin.id())
                            ? origin.has(Property.NOT_NULL)
                            : origin.differsFrom(change.before().get(origin.id()), Property.NOT_NULL));
            boolean parentHasIt = now.has(Property.NOT_NULL_INHERITED)
                    || model.originsOf(now).stream().anyMatch(origin -> origin.has(Property.NOT_NULL));
            boolean becomesLocal = now.has(Property.NOT_NULL_LOCAL) && !old.has(Property.NOT_NULL_LOCAL);
            String table = "ALTER TABLE " + root.sqlName();
            String name = Sql.identifier(now.text(Property.NOT_NULL_NAME));
            if (!now.has(Property.NOT_NULL)) {
                if (old.has(Property.NOT_NULL) || (parentChanged && parentHasIt)) {
                    add(Effect.DEFINES, alter + " DROP NOT NULL");
                }
            } else if ((!old.has(Property.NOT_NULL) || (parentChanged && !parentHasIt))
                    && now.has(Property.NOT_NULL_NAME)
                    && !getsNotNullFromParent()) {
                add(
                        Effect.EVALUATES,
                        (table + " ADD CONSTRAINT " + name + " NOT NULL " + now.sqlName() + " "
                                        + now.text(Property.NOT_NULL))
                                .strip());
            } else if (now.has(Property.NOT_NULL_INHERITED)
                    && now.has(Property.NOT_NULL_NAME)
                    && !old.text(Property.NOT_NULL).isEmpty()
                    && now.text(Property.NOT_NULL).isEmpty()
                    && !parentChanged
                    && !becomesLocal) {
                // SET NOT NULL would also make the inherited constraint the table's own.
                add(Effect.EVALUATES, table + " VALIDATE CONSTRAINT " + name);
            } else if (now.text(Property.NOT_NULL).isEmpty()
                    && (changed(Property.NOT_NULL)
                            ? !parentHasIt || !getsNotNullFromParent() || becomesLocal
                            : (parentChanged && !parentHasIt) || becomesLocal)) {
                add(Effect.EVALUATES, alter + " SET NOT NULL");
            } else if (old.has(Property.NOT_NULL_NAME)
                    && now.has(Property.NOT_NULL_NAME)
                    && !now.has(Property.INHERITED)) {
                addIf(
                        Property.NOT_NULL_NAME,
                        Effect.DEFINES,
                        table + " RENAME CONSTRAINT " + Sql.identifier(old.text(Property.NOT_NULL_NAME)) + " TO "
                                + name);
            }
        }

        /** Whether the column is NOT NULL, or may be, through a parent that the table has while the statements run. */
        private boolean getsNotNullFromParent() {
            boolean hasParent = change.isAdded(root.id())
                    ? model.partsOf(root.id(), Kind.INHERITANCE).stream()
                            .anyMatch(link -> !link.has(Property.DEFINITION))
                    : change.keepsAParent(root);
            if (now.has(Property.NOT_NULL_NAME)) {
                return hasParent && now.has(Property.NOT_NULL_INHERITED);
            }
            List<SchemaObject> origins = model.originsOf(now);
            return hasParent
                    && now.has(Property.INHERITED)
                    && (origins.isEmpty() || origins.stream().anyMatch(origin -> origin.has(Property.NOT_NULL)));
        }

        private void alterSequence(String alter) {
            if (old.differsFrom(now, Property.DEFINITION, Property.TYPE)) {
                add(Effect.DEFINES, alter + " AS " + now.text(Property.TYPE) + " " + now.text(Property.DEFINITION));
            }
            addIf(
                    Property.UNLOGGED,
                    Effect.DEFINES,
                    alter + (now.has(Property.UNLOGGED) ? " SET UNLOGGED" : " SET LOGGED"));
            addIf(
                    Property.IDENTITY,
                    Effect.DEFINES,
                    "ALTER TABLE " + now.text(Property.OF_TABLE) + " ALTER "
                            + Sql.identifier(now.text(Property.OF_COLUMN)) + " SET GENERATED "
                            + now.text(Property.IDENTITY));
        }

        private void alterIndex() {
            String table = "ALTER TABLE " + root.sqlName();
            if (now.has(Property.CLUSTERED)) {
                addIf(Property.CLUSTERED, Effect.DEFINES, table + " CLUSTER ON " + now.sqlName());
            } else if (model.partsOf(root.id()).stream().noneMatch(part -> part.has(Property.CLUSTERED))) {
                addIf(Property.CLUSTERED, Effect.DEFINES, table + " SET WITHOUT CLUSTER");
            }
            if (now.has(Property.REPLICA_IDENTITY)) {
                addIf(
                        Property.REPLICA_IDENTITY,
                        Effect.DEFINES,
                        table + " REPLICA IDENTITY USING INDEX " + now.sqlName());
            }
        }

        private void setFiringMode() {
            String mode = switch (now.text(Property.STATE)) {
                case "D" -> " DISABLE ";
                case "A" -> " ENABLE ALWAYS ";
                case "R" -> " ENABLE REPLICA ";
                default -> " ENABLE ";
            };
            addIf(
                    Property.STATE,
                    Effect.DEFINES,
                    "ALTER TABLE ONLY " + root.sqlName() + mode + now.kind().keyword + " " + now.sqlName());
        }

        private void alterOptions() {
            String alter = now.kind() == Kind.COLUMN
                    ? "ALTER TABLE ONLY " + root.sqlName() + " ALTER " + now.sqlName()
                    : "ALTER " + model.designation(now);
            List<String> order = new ArrayList<>(old.optionKeys());
            order.stream()
                    .filter(key -> !now.has(key))
                    .forEach(key -> add(Effect.DEFINES, alter + " RESET (" + option(key) + ")"));
            // A parameter that is set moves to the end, so all that follow the first one out of place are set.
            order.removeIf(key -> !now.has(key) || changed(key));
            List<String> wanted = now.optionKeys();
            int place = 0;
            while (place < order.size() && order.get(place).equals(wanted.get(place))) {
                place++;
            }
            wanted.stream()
                    .skip(place)
                    .filter(key -> changed(key) || changed(Property.OPTIONS))
                    .forEach(key -> add(
                            Effect.DEFINES, alter + " SET (" + option(key) + " = " + Sql.literal(now.text(key)) + ")"));
        }

        private SchemaObject withoutWhatIsRevokedLast() {
            return change.revokesExecutionLast(now) ? old.with(Privileges.PUBLIC_EXECUTE, null) : old;
        }

        /** Whether it is a sequence that a table owns, whose owner only follows the table's. */
        private boolean hasItsTablesOwner() {
            return now.has(Property.IDENTITY)
                    || model.partsOf(now.id(), Kind.SEQUENCE_OWNERSHIP).stream()
                            .anyMatch(link -> !change.isAdded(link.id()));
        }

        /** Revoking a privilege on a table also revokes it on each column, so a column's privileges are then granted again. */
        private SchemaObject withoutGrantsRevokedOnTheTable() {
            if (now.kind() != Kind.COLUMN || change.isAdded(root.id())) {
                return old;
            }
            SchemaObject oldRoot = change.before().get(root.id());
            return old.without(
                    key -> key.startsWith(Property.GRANT) && oldRoot.has(key) && oldRoot.differsFrom(root, key));
        }

        private boolean changed(String key) {
            return old.differsFrom(now, key);
        }

        private void addIf(String key, Effect effect, String sql) {
            if (changed(key)) {
                add(effect, sql);
            }
        }

        private void add(Effect effect, String sql) {
            statements.add(new SchemaStatement(now, root, effect, sql));
        }
    }
}
