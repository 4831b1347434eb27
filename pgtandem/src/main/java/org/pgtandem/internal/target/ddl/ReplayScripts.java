package org.pgtandem.internal.target.ddl;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.DroppedObject;
import org.pgtandem.internal.source.ddl.RoleNames;
import org.pgtandem.internal.source.ddl.WithoutConcurrently;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Adapts a command's own statement to the target, for when its definitions are not enough. */
final class ReplayScripts {
    private static final Logger LOG = LoggerFactory.getLogger(ReplayScripts.class);
    private static final Set<String> RELATION_DROPS = Set.of(
            "DROP TABLE", "DROP VIEW", "DROP MATERIALIZED VIEW", "DROP SEQUENCE", "DROP FOREIGN TABLE", "DROP INDEX");

    /** The keywords that can follow GRANT ... ON when it does not list relations. */
    private static final List<String> OTHER_GRANTABLES = List.of(
            "all", "function", "procedure", "routine", "schema", "type", "domain", "language", "foreign", "large");

    private final DdlCommand command;
    private final DdlScope scope;
    private final SubscriptionSettings settings;

    ReplayScripts(DdlCommand command, DdlScope scope, SubscriptionSettings settings) {
        this.command = command;
        this.scope = scope;
        this.settings = settings;
    }

    /**
     * Returns the script, or empty if no part of the command applies to the target.
     *
     * @param withRows whether materialized views can be populated now
     */
    Optional<SqlText> script(boolean withRows) {
        if (command.is("CREATE TABLE AS", "SELECT INTO")) {
            return command.created().stream()
                    .flatMap(table -> table.definition().stream())
                    .findFirst()
                    .map(SqlText::of);
        }
        if (command.is("REFRESH MATERIALIZED VIEW")) {
            return Optional.of(refresh()).filter(unused -> withRows || !command.populatesView());
        }
        if (command.is("DROP OWNED")) {
            return dropsOneByOne(DroppedObject::original);
        }
        if (RELATION_DROPS.contains(command.tag())) {
            return relationDrop();
        }
        SqlText statement = RoleNames.withSessionRole(
                command.requireText(), command.sessionContext().sessionRole());
        return switch (command.tag()) {
            case "GRANT", "REVOKE" -> settings.noPrivileges() ? Optional.empty() : grant(statement);
            case "ALTER DEFAULT PRIVILEGES" -> Optional.of(statement).filter(unused -> !settings.noPrivileges());
            case "CREATE VIEW" -> Optional.of(hasAllDependencies(statement) ? statement : dropOfReplacedView());
            case "CREATE POLICY", "CREATE RULE", "CREATE TRIGGER" ->
                Optional.of(statement).filter(this::hasAllDependencies);
            case "CREATE INDEX" -> Optional.of(WithoutConcurrently.rewriteCreateIndex(command, statement));
            case "CREATE MATERIALIZED VIEW" -> Optional.of(withRows ? statement : withoutRows(statement));
            default -> command.isDrop() ? Optional.of(withIfExists(statement)) : alteration(statement);
        };
    }

    /**
     * Returns a script that drops the replicated objects among those that the command dropped. It replaces a statement
     * that would drop too much: a role may own other objects on the target than it did on the source.
     */
    Optional<SqlText> dropsOneByOne(Predicate<DroppedObject> which) {
        String script = command.dropped().stream()
                .filter(dropped -> which.test(dropped) && scope.includes(dropped))
                .flatMap(dropped -> dropped.statement().stream())
                .collect(joining());
        return Optional.of(SqlText.of(script)).filter(unused -> !script.isEmpty());
    }

    /** Returns the statement that gives the command's materialized view its rows, or takes them. */
    SqlText refresh() {
        boolean concurrently =
                command.text().filter(text -> text.hasAt(3, "concurrently")).isPresent();
        return SqlText.of(command.relations().values().stream()
                .filter(view -> view.kind() == 'm')
                .map(view -> "REFRESH MATERIALIZED VIEW " + (concurrently ? "CONCURRENTLY " : "")
                        + view.name().sql() + (command.populatesView() ? "" : " WITH NO DATA"))
                .collect(joining(";")));
    }

    /**
     * Returns a DROP of only the replicated relations. The statement may also name temporary or unselected relations,
     * whose names could resolve to something else on the target.
     */
    private Optional<SqlText> relationDrop() {
        List<String> names = command.dropped().stream()
                .filter(DroppedObject::original)
                .filter(dropped -> dropped.isIndex()
                        ? scope.resolvesOnTarget(SqlText.of(dropped.identity()).nameAt(0))
                        : scope.includes(dropped))
                .map(DroppedObject::identity)
                .toList();
        boolean cascades = command.text()
                .map(text -> text.hasAt(text.size() - 1, "cascade"))
                .orElse(true);
        String named = names.isEmpty()
                ? ""
                : command.tag() + " IF EXISTS " + String.join(", ", names) + (cascades ? " CASCADE;" : ";");
        // Dependents of an unselected relation, such as its sequence, are dropped explicitly, because nothing cascades
        // to them here.
        String orphans =
                command.dropped().stream().filter(DroppedObject::original).count() == names.size()
                        ? ""
                        : dropsOneByOne(dropped -> dropped.isSelectable() && !dropped.original())
                                .map(SqlText::text)
                                .orElse("");
        return Optional.of(named + orphans).filter(script -> !script.isEmpty()).map(SqlText::of);
    }

    /**
     * Whether the target has every relation that the statement depends on; logs a warning if not. Running the statement
     * would not tell, because the target may have its own table with the name of an unselected one.
     */
    private boolean hasAllDependencies(SqlText statement) {
        if (scope.lacksDependencies()) {
            LOG.warn("left out, because it depends on what is not replicated: {}", statement);
        }
        return !scope.lacksDependencies();
    }

    /**
     * Returns a DROP for a view that now reads a table which the target lacks. If that table is joining the
     * publication, the view is recreated with it.
     */
    private SqlText dropOfReplacedView() {
        return SqlText.of(command.created().stream()
                .map(view -> "DROP VIEW " + view.name().sql() + " CASCADE;")
                .collect(joining()));
    }

    /**
     * Adds IF EXISTS to a DROP. Some of its objects may never have been created on the target, because they depended on
     * an unselected table.
     */
    private SqlText withIfExists(SqlText statement) {
        int after = statement.find(command.tag()
                        .substring(command.tag().lastIndexOf(' ') + 1)
                        .toLowerCase(Locale.ROOT))
                + 1;
        return after == 0 || statement.hasAt(after, "if", "exists")
                ? statement
                : statement.replacing(after, after, "IF EXISTS");
    }

    private Optional<SqlText> grant(SqlText statement) {
        int on = statement.find("on") + 1;
        int end = statement
                .findAll(command.is("GRANT") ? "to" : "from")
                .filter(index -> index > on)
                .findFirst()
                .orElse(statement.size());
        boolean namesKind = on + 1 < end && statement.token(on + 1).isName();
        if (namesKind && OTHER_GRANTABLES.stream().anyMatch(kind -> statement.hasAt(on, kind))) {
            return Optional.of(statement);
        }
        int first = namesKind ? on + 1 : on;
        List<String> replicated = new ArrayList<>();
        for (int index = first;
                index < end;
                index += Math.max(1, 2 * statement.nameAt(index).size())) {
            List<String> name = statement.nameAt(index);
            if (scope.resolvesOnTarget(name)) {
                replicated.add(statement.textBetween(index, index + 2 * name.size() - 1));
            }
        }
        return replicated.isEmpty()
                ? Optional.empty()
                : Optional.of(statement.replacing(first, end, String.join(", ", replicated)));
    }

    private static SqlText withoutRows(SqlText statement) {
        int size = statement.size();
        if (statement.hasAt(size - 3, "with", "no", "data")) {
            return statement;
        }
        return statement.replacing(statement.hasAt(size - 2, "with", "data") ? size - 2 : size, size, "WITH NO DATA");
    }

    private Optional<SqlText> alteration(SqlText statement) {
        int last = statement.size() - 1;
        if (WithoutConcurrently.detachesConcurrently(statement)) {
            return Optional.of(WithoutConcurrently.rewriteDetach(command, statement, scope::isReplicated));
        }
        return Optional.of(statement)
                .filter(unused -> !settings.noOwner()
                        || !statement.hasAt(last - 2, "owner", "to")
                        || statement.contains("rename"));
    }
}
