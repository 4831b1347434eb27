package org.pgtandem.internal.target.ddl;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.pgtandem.internal.pg.parser.SqlText;

/** Takes an ALTER TABLE apart into its actions. */
final class AlterTable {
    private AlterTable() {}

    /**
     * Replaces each action of a statement with its mapping, and omits those that map to empty. Returns empty if no
     * action is left.
     */
    static Optional<SqlText> mapActions(SqlText statement, Function<SqlText, Optional<SqlText>> mapping) {
        int nameIndex = statement.hasAt(2, "if", "exists") ? 4 : 2;
        nameIndex += statement.hasAt(nameIndex, "only") ? 1 : 0;
        int firstAction = nameIndex + 2 * statement.nameAt(nameIndex).size() - 1;
        if (firstAction <= nameIndex || firstAction >= statement.size() || statement.hasAt(nameIndex, "all")) {
            return Optional.of(statement);
        }
        firstAction += statement.hasAt(firstAction, "*") ? 1 : 0;
        List<String> actions = new ArrayList<>();
        for (SqlText original : statement.listFrom(firstAction)) {
            mapping.apply(original).ifPresent(action -> actions.add(action.text()));
        }
        return actions.isEmpty()
                ? Optional.empty()
                : Optional.of(statement.replacing(firstAction, statement.size(), String.join(", ", actions)));
    }
}
