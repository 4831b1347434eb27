package org.pgtandem.internal.target.ddl;

import java.util.Optional;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.ConstraintInfo;
import org.pgtandem.internal.source.ddl.DdlCommand;

/**
 * Rewrites the actions of an ALTER TABLE, and COMMENT ON CONSTRAINT, where the target's major version would interpret
 * them differently.
 */
final class TableActions {
    private final DdlCommand command;
    private final Dialect dialect;

    TableActions(DdlCommand command, Dialect dialect) {
        this.command = command;
        this.dialect = dialect;
    }

    /** Returns the rewritten script, or empty if no part of it applies to the target. */
    Optional<SqlText> translate(SqlText script) {
        if (script.hasAt(0, "comment", "on", "constraint") && dialect.onlySourceHas(NotNullClauses.NAMED_ON_TABLES)) {
            return notNullColumn(script, 3).isPresent() ? Optional.empty() : Optional.of(script);
        }
        return script.hasAt(0, "alter", "table") && !script.contains("detach", "partition")
                ? AlterTable.mapActions(script, this::translateAction)
                : Optional.of(script);
    }

    private Optional<SqlText> translateAction(SqlText action) {
        boolean setsLogging = action.hasAt(0, "set", "logged") || action.hasAt(0, "set", "unlogged");
        if (setsLogging && dialect.refusesUnloggedParents() && isAboutPartitionedTable()) {
            return Optional.empty();
        }
        // The source had no constraint of that name, but on the target it may be the name of a NOT NULL constraint.
        if (dialect.onlyTargetHas(NotNullClauses.NAMED_ON_TABLES)
                && action.hasAt(0, "drop", "constraint", "if", "exists")
                && !wasDropped(action.token(4).value())) {
            return Optional.empty();
        }
        return dialect.onlySourceHas(NotNullClauses.NAMED_ON_TABLES)
                ? withoutNotNullNames(action)
                : Optional.of(action);
    }

    /**
     * Rewrites an action on a named NOT NULL constraint for an older target. That target has no NOT VALID form of NOT
     * NULL, so the column becomes NOT NULL only when the source validates the constraint.
     */
    private Optional<SqlText> withoutNotNullNames(SqlText action) {
        int clause = action.hasAt(1, "constraint") ? 3 : 1;
        if (action.hasAt(0, "add") && action.hasAt(clause, "not", "null") && !action.contains("no", "inherit")) {
            return action.contains("not", "valid")
                    ? Optional.empty()
                    : Optional.of(setNotNull(action, action.textBetween(clause + 2, clause + 3)));
        }
        if (action.hasAt(0, "validate", "constraint")) {
            return notNullColumn(action, 2)
                    .map(column -> setNotNull(action, Sql.identifier(column)))
                    .or(() -> Optional.of(action));
        }
        return action.hasAt(0, "rename", "constraint")
                        && notNullColumn(action, 4).isPresent()
                ? Optional.empty()
                : Optional.of(action);
    }

    /**
     * Whether the command dropped a constraint of this name. A prefix matches, because the server truncates long names.
     * A false match is harmless: the target's NOT NULL constraint is renamed before the action could drop it.
     */
    private boolean wasDropped(String constraint) {
        return command.dropped().stream()
                .anyMatch(
                        dropped -> dropped.type().equals("table constraint") && constraint.startsWith(dropped.name()));
    }

    private static SqlText setNotNull(SqlText action, String column) {
        return action.withText("ALTER " + column + " SET NOT NULL");
    }

    private Optional<String> notNullColumn(SqlText text, int index) {
        return ConstraintInfo.notNullColumn(command, text.token(index).value());
    }

    private boolean isAboutPartitionedTable() {
        return command.subjects().stream()
                .map(command.relations()::get)
                .anyMatch(table -> table != null && table.kind() == 'p');
    }
}
