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
        int name = statement.has(2, "if", "exists") ? 4 : 2;
        name += statement.has(name, "only") ? 1 : 0;
        int first = name + 2 * statement.nameAt(name).size() - 1;
        if (first <= name || first >= statement.size() || statement.has(name, "all")) {
            return Optional.of(statement);
        }
        first += statement.has(first, "*") ? 1 : 0;
        List<String> actions = new ArrayList<>();
        for (SqlText given : statement.listFrom(first)) {
            mapping.apply(given).ifPresent(action -> actions.add(action.text()));
        }
        return actions.isEmpty()
                ? Optional.empty()
                : Optional.of(statement.replacing(first, statement.size(), String.join(", ", actions)));
    }

    private Optional<SqlText> adaptAction(SqlText action) {
        if (action.has(0, "owner", "to") && settings.noOwner()) {
            return Optional.empty();
        }
        if (action.has(0, "drop", "constraint") && !action.has(2, "if", "exists")) {
            return Optional.of(action.replacing(2, 2, "IF EXISTS"));
        }
        if (action.has(0, "alter") && action.contains("using") && action.names().contains("pg_temp")) {
            // The target lacks the source session's temporary function. NULL will do, because the table is emptied and
            // copied again.
            return Optional.of(action.replacing(action.find("using") + 1, action.size(), "NULL"));
        }
        return action.has(0, "add") && scope.lacksNeeds() ? withoutLostKeys(action) : Optional.of(action);
    }

    private Optional<SqlText> withoutLostKeys(SqlText action) {
        int references = action.places("references")
                .filter(place -> !scope.finds(action.nameAt(place + 1)))
                .findFirst()
                .orElse(-1);
        if (references < 0) {
            return Optional.of(action);
        }
        LOG.warn("left out a foreign key, because it refers to what is not replicated: {}", command.requireText());
        if (action.contains("foreign", "key")) {
            return Optional.empty();
        }
        int start = action.has(references - 2, "constraint") ? references - 2 : references;
        return withoutLostKeys(action.replacing(
                start,
                endOfReference(
                        action, references + 2 * action.nameAt(references + 1).size()),
                ""));
    }

    private static int endOfReference(SqlText action, int afterName) {
        int[] places = IntStream.range(afterName, action.size())
                .filter(place -> action.token(place).depth() == 0 && !action.has(place, ")"))
                .toArray();
        Matcher options = REFERENCE_OPTIONS.matcher(IntStream.of(places)
                .mapToObj(place ->
                        (action.token(place).kind() == Token.Kind.QUOTED_NAME
                                        ? "?"
                                        : action.token(place).value()) + " ")
                .collect(joining()));
        int words = options.lookingAt()
                ? (int) options.group()
                        .chars()
                        .filter(character -> character == ' ')
                        .count()
                : 0;
        return words < places.length ? places[words] : action.size();
    }
}
