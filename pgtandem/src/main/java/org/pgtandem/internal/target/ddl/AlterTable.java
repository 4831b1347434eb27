package org.pgtandem.internal.target.ddl;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.pg.parser.Token;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Adapts each action of an ALTER TABLE to a target that lacks some tables, and therefore the foreign keys that refer to
 * them.
 */
final class AlterTable {
    private static final Logger LOG = LoggerFactory.getLogger(AlterTable.class);

    /** Matches the options that can follow {@code REFERENCES table}, written as words with a space after each. */
    private static final Pattern REFERENCE_OPTIONS =
            Pattern.compile("(\\( )?(match \\w+ |on (delete|update) (no action|restrict|cascade|set \\w+( \\()?) "
                    + "|(not )?(deferrable|enforced) |initially \\w+ )*");

    private final DdlCommand command;
    private final DdlScope scope;
    private final SubscriptionSettings settings;

    AlterTable(DdlCommand command, DdlScope scope, SubscriptionSettings settings) {
        this.command = command;
        this.scope = scope;
        this.settings = settings;
    }

    /** Returns the adapted statement, or empty if no action is left. */
    Optional<SqlText> adapt(SqlText statement) {
        return mapActions(statement, this::adaptAction);
    }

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

    private Optional<SqlText> adaptAction(SqlText action) {
        if (action.hasAt(0, "owner", "to") && settings.noOwner()) {
            return Optional.empty();
        }
        if (action.hasAt(0, "drop", "constraint") && !action.hasAt(2, "if", "exists")) {
            return Optional.of(action.replacing(2, 2, "IF EXISTS"));
        }
        if (action.hasAt(0, "alter")
                && action.contains("using")
                && action.names().contains("pg_temp")) {
            // The target lacks the source session's temporary function. NULL will do, because the table is emptied and
            // copied again.
            return Optional.of(action.replacing(action.find("using") + 1, action.size(), "NULL"));
        }
        return action.hasAt(0, "add") && scope.lacksDependencies()
                ? withoutUnreplicatedForeignKeys(action)
                : Optional.of(action);
    }

    private Optional<SqlText> withoutUnreplicatedForeignKeys(SqlText action) {
        int references = action.findAll("references")
                .filter(index -> !scope.resolvesOnTarget(action.nameAt(index + 1)))
                .findFirst()
                .orElse(-1);
        if (references < 0) {
            return Optional.of(action);
        }
        LOG.warn("left out a foreign key, because it refers to what is not replicated: {}", command.requireText());
        if (action.contains("foreign", "key")) {
            return Optional.empty();
        }
        int start = action.hasAt(references - 2, "constraint") ? references - 2 : references;
        return withoutUnreplicatedForeignKeys(action.replacing(
                start,
                endOfReference(
                        action, references + 2 * action.nameAt(references + 1).size()),
                ""));
    }

    private static int endOfReference(SqlText action, int afterName) {
        int[] indexes = IntStream.range(afterName, action.size())
                .filter(index -> action.token(index).depth() == 0 && !action.hasAt(index, ")"))
                .toArray();
        Matcher options = REFERENCE_OPTIONS.matcher(IntStream.of(indexes)
                .mapToObj(index ->
                        (action.token(index).kind() == Token.Kind.QUOTED_NAME
                                        ? "?"
                                        : action.token(index).value()) + " ")
                .collect(joining()));
        int words = options.lookingAt()
                ? (int) options.group()
                        .chars()
                        .filter(character -> character == ' ')
                        .count()
                : 0;
        return words < indexes.length ? indexes[words] : action.size();
    }
}
