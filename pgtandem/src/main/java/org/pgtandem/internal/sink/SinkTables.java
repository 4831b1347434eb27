package org.pgtandem.internal.sink;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.AcceptedSettings;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.MoneyText;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.target.constraints.ReplicatedConstraints;
import org.pgtandem.internal.target.write.TableWriter;
import org.pgtandem.internal.util.JsonObject;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Matches the topic's {@code definition} events to the target's tables, and opens their writers. The definitions are
 * stored on the target, because a restarted sink resumes far past them in the topic.
 */
final class SinkTables {
    private static final Logger LOG = LoggerFactory.getLogger(SinkTables.class);
    private static final long FIRST_USER_OID = 16384;

    /**
     * A table that is ready for writing.
     *
     * @param money the columns that contain money, by name
     */
    record OpenTable(TableMapping mapping, TableWriter writer, Map<String, MoneyText> money) {}

    private final Supplier<PgConnection> target;
    private final String topic;
    private final Mapping mapping;
    private final Map<TableName, OpenTable> writers = new HashMap<>();
    private final Set<TableName> neverWritten = new HashSet<>();
    private boolean scaleCompared;

    /** @param target supplies the connection, with a transaction open and all pending rows written */
    SinkTables(Supplier<PgConnection> target, String topic, Mapping mapping) {
        this.target = target;
        this.topic = topic;
        this.mapping = mapping;
    }

    void define(TableName source, String line) {
        TargetName table = mapping.targetName(source);
        requireNoOtherTopic(table);
        SinkStore store = new SinkStore(target.get(), topic);
        if (store.definition(table).isEmpty()) {
            neverWritten.add(source);
        }
        store.define(table, line);
        recordReplicatedConstraints(table);
        writers.remove(source);
    }

    /**
     * Restores the source's settings from the stored definitions, unless the session already has them. Call it before
     * DDL, which can write rows before any writer has been opened.
     */
    void restoreSourceSettings() {
        if (target.get().sourceSettings().sourceValues().isEmpty()) {
            new SinkStore(target.get(), topic)
                    .lastDefinitionWithSettings()
                    .map(JsonObject::parse)
                    .ifPresent(this::useSourceSettings);
        }
    }

    /** Discards the cached writers. Call it after DDL, which may have changed their tables. */
    void forgetWriters() {
        writers.clear();
    }

    OpenTable writerFor(JsonObject row) {
        OpenTable writer = writers.computeIfAbsent(nameIn(row), this::open);
        if (neverWritten.remove(nameIn(row)) && row.text("op").equals("snapshot")) {
            requireEmpty(writer.mapping().targetName());
        }
        return writer;
    }

    Table tableToEmpty(TableName source) {
        TargetName name = mapping.targetName(source);
        requireNoOtherTopic(name);
        recordReplicatedConstraints(name);
        return table(name);
    }

    /**
     * Blocks if another topic writes to this table. A truncation, such as the one before a snapshot, would delete that
     * topic's rows too.
     */
    private void requireNoOtherTopic(TargetName name) {
        new SinkStore(target.get(), topic).otherTopicOf(name).ifPresent(other -> {
            throw PgtandemException.blocked(Problem.of(
                    "table " + name + " on the target is filled from topic " + other,
                    "Topic " + topic + " has a table of that name too, and each would empty the other's rows.",
                    "Give each topic a database of its own. If " + other
                            + " no longer has that table, delete its row in pgtandem.sink_tables."));
        });
    }

    /**
     * Records a table's constraints as replicated. The sink cannot query the source, so it assumes that whatever a
     * table has when the topic first names it came from the source's schema.
     */
    private void recordReplicatedConstraints(TargetName name) {
        new ReplicatedConstraints(target.get(), ReplicatedConstraints.idOfSink(topic))
                .assumeReplicated(List.of(name.sql()));
    }

    private Table table(TargetName name) {
        return TargetTables.find(target.get(), name)
                .orElseThrow(() -> PgtandemException.blocked(Problem.of(
                        "the target has no table " + name,
                        "It was dropped there, or the topic has no description of it.",
                        "Create it as the source had it, for example from the output of pg_dump --schema-only.")));
    }

    /**
     * Blocks if the table has rows before its first snapshot. In a table without a key, nothing else would detect the
     * duplicates.
     */
    private void requireEmpty(TargetName name) {
        if (table(name).hasRows(target.get())) {
            throw PgtandemException.blocked(Problem.of(
                    "table " + name + " on the target already has rows",
                    "The topic delivers all of the source's rows, so the table must start empty.",
                    "Empty the table."));
        }
    }

    private OpenTable open(TableName source) {
        TargetName name = mapping.targetName(source);
        JsonObject definition = new SinkStore(target.get(), topic)
                .definition(name)
                .map(JsonObject::parse)
                .orElseThrow(() -> new JsonObject.Malformed("No definition of table " + source + " came before it."));
        recordReplicatedConstraints(name);
        useSourceSettings(definition);
        Table table = table(name);
        List<JsonObject> columns = definition.objectArray("columns");
        List<String> names = namesOf(columns.stream());
        TableLayout layout = new TableLayout(
                source,
                names,
                columns.stream().map(column -> typeOf(column, table)).toList(),
                namesOf(columns.stream().filter(column -> column.flag("generated"))),
                keyOf(definition, names, table),
                "",
                "");
        TableMapping mapped = mapping.table(layout, Filter.NONE);
        return new OpenTable(mapped, TableWriter.open(target.get(), mapped), moneyColumns(table, definition));
    }

    /**
     * Switches the session to the source's settings from a definition. A table's writer keeps the settings that were in
     * force when it was opened.
     */
    private void useSourceSettings(JsonObject definition) {
        if (definition.has("settings")) {
            Map<String, String> settings = definition.object("settings").asTextMap();
            if (!settings.equals(target.get().sourceSettings().sourceValues())) {
                target.get().setSourceSettings(new AcceptedSettings(settings));
            }
        }
    }

    private Map<String, MoneyText> moneyColumns(Table table, JsonObject definition) {
        Map<String, MoneyText> money = new HashMap<>();
        table.columns()
                .forEach(column -> MoneyText.of(target.get(), column.typeOid())
                        .ifPresent(found -> money.put(column.name(), found)));
        if (!money.isEmpty() && definition.has("money_scale") && !scaleCompared) {
            scaleCompared = true;
            target.get().runAndRollBack(() -> warnOfOtherScale(definition));
        }
        return money;
    }

    private void warnOfOtherScale(JsonObject definition) {
        target.get().execute("SET LOCAL lc_monetary TO DEFAULT");
        if (!target.get().queryString("SELECT scale(0::money::numeric)::text").equals(definition.text("money_scale"))) {
            LOG.warn(
                    "the target stores the source's money values, but reads them with another number of decimals;"
                            + " run there: ALTER DATABASE {} SET lc_monetary = {}",
                    Sql.readable(target.get().queryString("SELECT current_database()::text")),
                    Sql.literal(definition.text("money_locale")));
        }
    }

    /**
     * Returns a column's type name. For an unmasked column of a user-defined type, it uses the target's name for the
     * type, because the stream may have read that name only after the type was renamed or dropped.
     */
    private static String typeOf(JsonObject column, Table table) {
        return table.findColumn(column.text("name"))
                .filter(found -> found.typeOid() >= FIRST_USER_OID && !column.flag("masked"))
                .map(Column::type)
                .orElse(column.text("type"));
    }

    /**
     * Returns the columns that identify a row. Under REPLICA IDENTITY FULL it uses the primary key, unless the target's
     * catalog shows that key to be deferrable or partly generated.
     */
    private static List<String> keyOf(JsonObject definition, List<String> columns, Table table) {
        List<String> identity = definition.textArray("identity");
        if (identity.size() < columns.size()) {
            return identity;
        }
        boolean usable = Set.copyOf(table.key()).equals(Set.copyOf(definition.textArray("primary_key")));
        return usable ? table.key() : List.of();
    }

    /** Returns the table that an event is about. */
    static TableName nameIn(JsonObject event) {
        return new TableName(event.text("schema"), event.text("table"));
    }

    private static List<String> namesOf(Stream<JsonObject> columns) {
        return columns.map(column -> column.text("name")).toList();
    }
}
