package org.pgtandem.internal.source.ddl;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.LongPredicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.AcceptedSettings;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ModelEntries;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaDelta;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.util.Lists;

/**
 * Derives the contents of a stream's DDL event from a command. A stream's consumer has no target database, so
 * everything here comes from what the trigger recorded.
 */
public final class DdlEventBuilder {
    private static final int IDENTITIES_IN_A_NOTE = 500;

    private final DdlCommand command;

    public DdlEventBuilder(DdlCommand command) {
        this.command = command;
    }

    public String tag() {
        return command.tag();
    }

    public String role() {
        return command.sessionContext().role();
    }

    public Optional<String> statement() {
        return command.text().map(text -> mayHoldPassword(text) ? text.toString() : text.text());
    }

    /**
     * Returns SQL that has the same effect on the schema and can run inside a transaction: the differ's if the definitions
     * tell the change, and otherwise the statement. Empty if neither can be used.
     *
     * @param hasWholeText whether the statement has kept its literals
     */
    public Optional<String> script(boolean hasWholeText) {
        Optional<String> statement = hasWholeText ? statementAsScript() : Optional.empty();
        return wholeDelta()
                .flatMap(delta -> new DeltaScript(command, delta).write(statement))
                .or(() -> statement);
    }

    /**
     * Returns the entries from which a sink makes the change. They have no object if it must run the script.
     *
     * @param hasSelection whether the stream may leave out some tables
     */
    public List<String> model(boolean hasSelection) {
        Optional<SchemaDelta> delta =
                wholeDelta().filter(whole -> !whole.showsNoChange() || isKnownToChangeNoDefinition());
        if (delta.isEmpty()) {
            return Lists.split(command.dropped(), IDENTITIES_IN_A_NOTE).stream()
                    .map(some -> ModelEntries.note(
                            ModelEntries.DROPPED,
                            some.stream()
                                    .collect(Collectors.toMap(
                                            DroppedObject::identity, DroppedObject::type, (first, second) -> first))))
                    .toList();
        }
        Map<String, String> routines = new TreeMap<>();
        command.droppedRoutines().forEach((oid, identity) -> routines.put(oid.toString(), identity));
        List<String> entries = new ArrayList<>(List.of(ModelEntries.note(ModelEntries.DROPPED_ROUTINES, routines)));
        if (hasSelection) {
            entries.add(ModelEntries.note(ModelEntries.SELECTION, Map.of()));
        }
        entries.addAll(ModelEntries.of(delta.get()
                .map(object -> object.kind() == Kind.MATERIALIZED_VIEW && command.populatesView()
                        ? object.with(ModelEntries.POPULATED, Property.of(""))
                        : object)));
        return List.copyOf(entries);
    }

    /**
     * Returns the delta if it tells all of the change. A concurrent detach does more than its last transaction shows, and the
     * model lacks the triggers of foreign keys.
     */
    private Optional<SchemaDelta> wholeDelta() {
        return command.delta()
                .filter(delta -> !delta.exceedsTheDiffer()
                        && delta.objects().noneMatch(object -> object.has(ModelEntries.REDACTED))
                        && !rewritesUnloggedTable()
                        && command.text()
                                .filter(text -> WithoutConcurrently.detachesConcurrently(text)
                                        || text.contains("trigger", "all"))
                                .isEmpty());
    }

    /** No snapshot follows for an unlogged table, so only the statement can give its rows their new values. */
    private boolean rewritesUnloggedTable() {
        return command.relations().values().stream()
                .anyMatch(relation -> relation.rewriteReasons() != 0
                        && relation.table().filter(Table::unlogged).isPresent());
    }

    /**
     * Whether a command whose definitions show no change must not be replayed. Only an ALTER or a COMMENT can change what the
     * model lacks. It has not if it has converted values, which a snapshot brings, or has taken a setting from its session, or
     * has found no constraint to drop, where another version may have a NOT NULL of that name.
     */
    private boolean isKnownToChangeNoDefinition() {
        return !tag().matches("ALTER .*|COMMENT")
                || command.relations().values().stream()
                        .anyMatch(table -> table.wasRewritten(RelationInfo.REWRITE_FOR_TYPE))
                || command.text()
                        .filter(text ->
                                text.contains("from", "current") || text.contains("drop", "constraint", "if", "exists"))
                        .isPresent();
    }

    private Optional<String> statementAsScript() {
        if (createsTableFromQuery()) {
            return command.created().stream()
                    .flatMap(table -> table.definition().stream())
                    .findFirst();
        }
        return command.text()
                .filter(text -> !mayHoldPassword(text))
                .map(this::withoutConcurrently)
                .map(text ->
                        RoleNames.withSessionRole(text, command.sessionContext().sessionRole()))
                .map(text -> DropScripts.script(command, text));
    }

    /** Formats a statement for a message: shortened, and without its string literals if one might be a password. */
    public static String summaryOf(String statement, boolean backslashEscapes) {
        return new SqlText(statement, backslashEscapes).toString();
    }

    public Map<String, String> settings() {
        Map<String, String> settings = new LinkedHashMap<>();
        settings.put("search_path", Sql.identifiers(command.sessionContext().searchPath()));
        settings.putAll(command.sessionContext().settings());
        // Only the field order matters for parsing dates, and the JDBC driver closes a connection whose output style is
        // not ISO.
        settings.computeIfPresent("datestyle", (name, style) -> AcceptedSettings.withIsoOutput(style));
        return settings;
    }

    public List<String> relationNames() {
        return Stream.concat(
                        command.relations().values().stream()
                                .map(relation -> relation.name().toString()),
                        command.dropped().stream()
                                .filter(DroppedObject::isSelectable)
                                .map(DroppedObject::identity))
                .toList();
    }

    /**
     * Returns the source OIDs of the relations that the command created, altered or dropped, and of those that they
     * depend on or read.
     */
    public Set<Long> involvedRelations() {
        return Stream.concat(command.involvedRelations().stream(), command.inputs().stream())
                .collect(Collectors.toSet());
    }

    /** Whether the command's materialized view calls a function, which may read any table. */
    public boolean mayReadAnyTable() {
        return command.inputs().contains(0L);
    }

    public List<Long> droppedRelations() {
        return command.droppedRelations();
    }

    /** Whether the command is about tables, none of which is selected or satisfies {@code isStreamed}. */
    public boolean concernsOnlyUnselectedTables(LongPredicate isStreamed) {
        List<Long> dropped = command.dropped().stream()
                .filter(each -> each.type().equals("table"))
                .map(DroppedObject::relation)
                .toList();
        List<RelationInfo> changed = command.relations().values().stream()
                .filter(RelationInfo::isTable)
                .toList();
        boolean aboutTables =
                tag().matches("(CREATE|ALTER|DROP) (TABLE|TABLE AS|INDEX|TRIGGER|POLICY|RULE)|SELECT INTO|COMMENT");
        return aboutTables
                && !(dropped.isEmpty() && changed.isEmpty())
                && dropped.stream().noneMatch(isStreamed::test)
                && changed.stream().noneMatch(table -> table.selected() || isStreamed.test(table.oid()));
    }

    /** Whether the command dropped a partitioned table. One without partitions is in no stream's history. */
    public boolean dropsPartitionedTable() {
        return command.delta().stream()
                .flatMap(SchemaDelta::removed)
                .anyMatch(table -> table.has(Property.PARTITION_KEY));
    }

    /** Whether the command wrote values into a table that a replay of its statement might not reproduce. */
    public boolean generatedValues(TableLayout before, RelationInfo after) {
        return GeneratedValues.needCopying(command, before, after);
    }

    /** Whether the command changed the text form of its tables' values, as renaming an enum label does. */
    public boolean changesValueText() {
        return command.changesValueText();
    }

    /**
     * Maps each column that the command added with a default to the value, as text, that the table's existing rows
     * received.
     */
    public Map<String, String> fastDefaultValues(TableLayout before, RelationInfo after) {
        Map<String, String> values = new LinkedHashMap<>();
        for (String column : GeneratedValues.addedColumns(before, after)) {
            after.fastDefaultValue(column).ifPresent(value -> values.put(column, value));
        }
        return values;
    }

    public boolean createsTableFromQuery() {
        return command.is("CREATE TABLE AS", "SELECT INTO");
    }

    /**
     * Returns what the command creates its table from. Empty if that cannot be determined, as when a temporary table is
     * read.
     */
    public Optional<TableSources> sources() {
        return command.text()
                .flatMap(text -> createsTableFromQuery()
                        ? TableSources.ofQuery(text)
                        : Optional.of(TableSources.ofLikeClauses(text)))
                .filter(sources -> Collections.disjoint(
                        sources.relations(), command.sessionContext().temporaryRelations()));
    }

    /**
     * Maps each column that the command defines as generated, or converts with USING, to the names in its expression.
     */
    public Map<String, Set<String>> computedColumns() {
        return command.text()
                .filter(unused -> command.is("CREATE TABLE", "ALTER TABLE"))
                .map(ComputedColumns::in)
                .orElse(Map.of());
    }

    private boolean mayHoldPassword(SqlText text) {
        return tag().matches(".*(USER MAPPING|SERVER|FOREIGN DATA WRAPPER)")
                && text.text().toLowerCase(Locale.ROOT).contains("password");
    }

    private SqlText withoutConcurrently(SqlText statement) {
        if (WithoutConcurrently.detachesConcurrently(statement)) {
            return WithoutConcurrently.rewriteDetach(command, statement, oid -> true);
        }
        if (command.is("CREATE INDEX")) {
            return WithoutConcurrently.rewriteCreateIndex(command, statement);
        }
        int word = statement.find("index", "concurrently") + 1;
        return word > 0 && command.is("DROP INDEX") ? statement.replacing(word, word + 1, "") : statement;
    }
}
