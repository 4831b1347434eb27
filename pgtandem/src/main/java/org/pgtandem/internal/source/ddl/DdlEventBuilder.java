package org.pgtandem.internal.source.ddl;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.LongPredicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.AcceptedSettings;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.TableLayout;

/** A command as it is told to a program, which has no target to be compared with. */
public final class DdlEventBuilder {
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

    /** What makes the same schema inside a transaction. */
    public Optional<String> script() {
        if (fillsFromQuery()) {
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

    /** A statement for a message: cut short, and without its strings if one might be a password. */
    public static String summaryOf(String statement, boolean backslashEscapes) {
        return new SqlText(statement, backslashEscapes).toString();
    }

    public Map<String, String> settings() {
        Map<String, String> settings = new LinkedHashMap<>();
        settings.put("search_path", Sql.identifiers(command.sessionContext().searchPath()));
        settings.putAll(command.sessionContext().settings());
        // Only the order matters for reading dates, and a driver gives up a connection that writes them otherwise.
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

    /** The source OIDs of the relations that it made, changed or dropped, and of those that they depend on or read. */
    public Set<Long> involvedRelations() {
        return Stream.concat(command.involved().stream(), command.inputs().stream())
                .collect(Collectors.toSet());
    }

    /** Whether it fills a materialized view through a function. */
    public boolean mayReadAnyTable() {
        return command.inputs().contains(0L);
    }

    public List<Long> droppedRelations() {
        return command.droppedRelations();
    }

    /** Whether it is about tables, and about none that is followed or selected. */
    public boolean concernsOnlyOthers(LongPredicate followed) {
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
                && dropped.stream().noneMatch(followed::test)
                && changed.stream().noneMatch(table -> table.selected() || followed.test(table.oid()));
    }

    /** Whether it wrote values into a table that a replay of its statement might not. */
    public boolean madeValues(TableLayout before, RelationInfo after) {
        return GeneratedValues.needCopying(command, before, after);
    }

    /** Whether it changed the text of the values that its tables hold, as renaming an enum's label does. */
    public boolean changedValuesText() {
        return command.rewordsValues();
    }

    /** The text that a table's existing rows got in each column that the command added with a default. */
    public Map<String, String> filledValues(TableLayout before, RelationInfo after) {
        Map<String, String> values = new LinkedHashMap<>();
        for (String column : GeneratedValues.addedColumns(before, after)) {
            after.filledValue(column).ifPresent(value -> values.put(column, value));
        }
        return values;
    }

    public boolean fillsFromQuery() {
        return command.is("CREATE TABLE AS", "SELECT INTO");
    }

    /** What it makes its table from. Empty if that cannot be told, as of a temporary table. */
    public Optional<TableSources> sources() {
        return command.text()
                .flatMap(text ->
                        fillsFromQuery() ? TableSources.ofQuery(text) : Optional.of(TableSources.ofLikeClauses(text)))
                .filter(sources -> Collections.disjoint(
                        sources.relations(), command.sessionContext().temporary()));
    }

    /** The columns that it defines as generated, or converts with USING, each with the names in its expression. */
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
            return WithoutConcurrently.detachment(command, statement, oid -> true);
        }
        if (command.is("CREATE INDEX")) {
            return WithoutConcurrently.indexCreation(command, statement);
        }
        int word = statement.find("index", "concurrently") + 1;
        return word > 0 && command.is("DROP INDEX") ? statement.replacing(word, word + 1, "") : statement;
    }
}
