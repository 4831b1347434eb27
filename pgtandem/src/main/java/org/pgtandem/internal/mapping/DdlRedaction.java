package org.pgtandem.internal.mapping;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import org.pgtandem.internal.pg.parser.LiteralRedactor;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaDelta;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.RelationInfo;
import org.pgtandem.internal.source.ddl.WithoutConcurrently;

/** Removes everything that could reveal a masked value from a DDL command. */
final class DdlRedaction {
    private DdlRedaction() {}

    /** Removes the values that existing rows got in masked columns which were added with a default. */
    static DdlCommand withoutMaskedDefaults(DdlCommand command, Masks masks) {
        Map<Long, RelationInfo> relations = new LinkedHashMap<>(command.relations());
        relations.replaceAll((oid, relation) -> {
            Map<String, String> defaults = new HashMap<>(relation.fastDefaults());
            defaults.keySet().removeIf(column -> masks.covers(oid, column));
            return relation.withFastDefaults(defaults);
        });
        return command.with(command.text(), command.failure(), relations)
                .withDelta(
                        command.delta().map(delta -> delta.map(object -> withoutMaskedDefault(object, delta, masks))));
    }

    /** A new column cannot be added to rows without that value, and so is marked. */
    private static SchemaObject withoutMaskedDefault(SchemaObject column, SchemaDelta delta, Masks masks) {
        if (!column.has(Property.MISSING_VALUE) || !masks.covers(column.id().oid(), column.name())) {
            return column;
        }
        SchemaObject without = column.without(Property.MISSING_VALUE::equals);
        return delta.before().contains(column.id()) ? without : ModelRedaction.marked(without);
    }

    /** Removes the literals and comments of the statement and the definitions, and the server's error message, which may quote a value. */
    static DdlCommand withoutLiterals(DdlCommand command) {
        return command.with(
                        command.text().map(LiteralRedactor::redact),
                        command.failure().map(cause -> "the cause is not shown, because of the masks"),
                        command.relations())
                .withDelta(command.delta().map(ModelRedaction::withoutLiterals));
    }

    /**
     * Returns whether the script that replays the command would contain a literal. A table that was created from a
     * query is replayed from its definition, without the query. A concurrent detach is replayed with the CHECK
     * constraints that it leaves behind.
     */
    static boolean needsLiterals(DdlCommand command) {
        return !command.is("CREATE TABLE AS", "SELECT INTO")
                && command.text()
                        .filter(text -> LiteralRedactor.hasLiterals(text)
                                || (WithoutConcurrently.detachesConcurrently(text) && checksHaveLiterals(command)))
                        .isPresent();
    }

    private static boolean checksHaveLiterals(DdlCommand command) {
        return command.relations().values().stream()
                .flatMap(table -> table.checks().values().stream())
                .map(SqlText::of)
                .anyMatch(LiteralRedactor::hasLiterals);
    }
}
