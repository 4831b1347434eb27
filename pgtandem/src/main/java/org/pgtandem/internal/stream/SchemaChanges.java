package org.pgtandem.internal.stream;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.MappedDdl;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.MaskTracker;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.runtime.RunCounters;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaDelta;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.DdlEventBuilder;
import org.pgtandem.internal.source.ddl.DdlLog;
import org.pgtandem.internal.source.ddl.RelationInfo;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.output.MoneyFormat;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.output.TableChange;
import org.pgtandem.output.TableStructure;
import org.pgtandem.output.Transaction;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Turns the rows of the DDL log table into events, and updates the {@link TableHistory} and the masks for each command.
 */
final class SchemaChanges {
    private static final Logger LOG = LoggerFactory.getLogger(SchemaChanges.class);

    private record FilledValues(Map<String, Map<String, String>> values, Optional<MoneyFormat> moneyFormat) {}

    private final ControlConnection control;
    private final TableHistory history;
    private final Mapping mapping;
    private final MaskTracker masks;
    private final DerivedTables derivedTables;

    private final TableDescriber tableDescriber;
    private final RunCounters counters;
    private final int sourceMajor;
    private final boolean hasSelection;
    private @Nullable DdlLog log;

    SchemaChanges(
            ControlConnection control,
            TableHistory history,
            Mapping mapping,
            MaskTracker masks,
            DerivedTables derivedTables,
            TableDescriber tableDescriber,
            RunCounters counters) {
        this.derivedTables = derivedTables;
        this.mapping = mapping;
        this.control = control;
        this.history = history;
        this.masks = masks;
        this.tableDescriber = tableDescriber;
        this.counters = counters;
        this.sourceMajor = control.query(PgConnection::major);
        Selection selection = control.stream().sourceOptions().selection();
        this.hasSelection =
                !selection.includes().isEmpty() || !selection.excludes().isEmpty();
    }

    List<SchemaChange> row(Transaction transaction, RowChange change) {
        if (!change.isInsert()) {
            return List.of();
        }
        if (log == null) {
            log = new DdlLog(control.stream().id(), (int) transaction.xid(), change.commit());
        }
        return process(transaction, log.accept(change.keyTuple()));
    }

    /** Returns the transaction's remaining DDL events. Call this at each commit. */
    List<SchemaChange> finish(Transaction transaction) {
        DdlLog ended = log;
        log = null;
        return ended == null ? List.of() : process(transaction, ended.finish());
    }

    private List<SchemaChange> process(Transaction transaction, List<DdlCommand> commands) {
        // The definitions after a command include what the commands nested in it did, which would then be done twice.
        boolean hasNested = commands.stream().anyMatch(DdlCommand::nested);
        List<SchemaChange> events = new ArrayList<>();
        for (DdlCommand command : commands) {
            // Only the mapped command may reach the output or the log. The original command is used only to update the
            // history and the masks.
            MappedDdl mapped = mapping.ddl(command);
            DdlEventBuilder eventBuilder = new DdlEventBuilder(mapped.command());
            mapped.command()
                    .failure()
                    .ifPresent(cause ->
                            LOG.warn("our trigger on the source could not record a {}: {}", eventBuilder.tag(), cause));
            if (eventBuilder.concernsOnlyUnselectedTables(
                            oid -> history.find(oid).isPresent())
                    && (hasSelection || !eventBuilder.dropsPartitionedTable())) {
                updateHistoryAndMasks(command);
            } else {
                events.add(deliver(transaction, command, mapped, hasNested));
            }
        }
        return events;
    }

    /** Makes a command's event, from the table history before the command and after it. */
    private SchemaChange deliver(Transaction transaction, DdlCommand original, MappedDdl mapped, boolean hasNested) {
        FilledValues filled = filledValues(mapped.command(), new DdlEventBuilder(mapped.command()));
        Map<Long, Optional<TableStructure>> before = new TreeMap<>();
        original.changedRelations().forEach(oid -> before.put(oid, structureOf(oid)));
        updateHistoryAndMasks(original);
        List<TableChange> tables = before.entrySet().stream()
                .<TableChange>map(table ->
                        new StructuredChanges.Table(table.getKey(), table.getValue(), structureOf(table.getKey())))
                .filter(table -> table.before().isPresent() || table.after().isPresent())
                .toList();
        Set<Long> tableIds = tables.stream().map(TableChange::id).collect(Collectors.toSet());
        Optional<SchemaDelta> delta = mapped.command().delta().map(logged -> withOnlyFilledValues(logged, filled));
        DdlEventBuilder eventBuilder =
                new DdlEventBuilder(mapped.command().withDelta(delta.filter(unused -> !hasNested)));
        counters.addDdl(transaction.time(), mapped.command().summary());
        return new Events.DdlEvent(
                transaction,
                eventBuilder.tag(),
                eventBuilder.statement(),
                eventBuilder.script(mapped.replayable()),
                sourceMajor,
                eventBuilder.role(),
                Collections.unmodifiableMap(eventBuilder.settings()),
                eventBuilder.relationNames(),
                filled.values(),
                filled.moneyFormat(),
                supersededTables(eventBuilder),
                tables,
                delta.map(changed -> StructuredChanges.objectsOf(changed, tableIds))
                        .orElse(List.of()),
                () -> eventBuilder.model(hasSelection));
    }

    private Optional<TableStructure> structureOf(long oid) {
        return history.find(oid)
                .filter(table -> table.state() != StreamTable.State.DROPPED)
                .map(table -> StructuredChanges.structureOf(table, mapping));
    }

    /** Removes the values of existing rows from the definitions, except those that the event gives anyway. */
    private static SchemaDelta withOnlyFilledValues(SchemaDelta delta, FilledValues filled) {
        Set<String> given = filled.values().values().stream()
                .flatMap(table -> table.keySet().stream())
                .collect(Collectors.toSet());
        return delta.map(
                object -> given.contains(object.name()) && !delta.before().contains(object.id())
                        ? object
                        : object.without(Property.MISSING_VALUE::equals));
    }

    private FilledValues filledValues(DdlCommand command, DdlEventBuilder eventBuilder) {
        Map<String, Map<String, String>> filled = new HashMap<>();
        Optional<MoneyFormat> moneyFormat = Optional.empty();
        for (RelationInfo after : command.relations().values()) {
            Map<String, String> values = new HashMap<>(history.find(after.oid())
                    .filter(before -> !before.mayHoldMaskedValues())
                    .map(before -> eventBuilder.fastDefaultValues(before.layout(), after))
                    .orElse(Map.of()));
            for (Column column : after.table().map(Table::columns).orElse(List.of())) {
                Optional<String> money = Optional.ofNullable(values.get(column.name()))
                        .flatMap(text -> tableDescriber.money().fromC(column.typeOid(), text));
                if (money.isPresent()) {
                    values.put(column.name(), money.get());
                    moneyFormat = Optional.of(tableDescriber.money().format());
                }
            }
            if (!values.isEmpty()) {
                filled.put(after.name().sql(), Map.copyOf(values));
            }
        }
        return new FilledValues(Map.copyOf(filled), moneyFormat);
    }

    private List<String> supersededTables(DdlEventBuilder eventBuilder) {
        Set<Long> involved = eventBuilder.involvedRelations();
        Stream<StreamTable> tables = eventBuilder.mayReadAnyTable()
                ? history.all().stream()
                : involved.stream().flatMap(oid -> history.find(oid).stream());
        return tables.filter(StreamTable::needsSnapshot)
                .map(table -> table.layout().name().toString())
                .sorted()
                .toList();
    }

    /**
     * Updates the masks and the table history for a command. The entries start one byte after the commit LSN, because a
     * position at the start of the commit record does not include the transaction.
     */
    private void updateHistoryAndMasks(DdlCommand command) {
        DdlEventBuilder eventBuilder = new DdlEventBuilder(command);
        Lsn since = command.commit().next();
        List<StreamTable> entries = new ArrayList<>();
        for (RelationInfo after : command.relations().values()) {
            masks.learnFromDdl(command, after);
            after.table()
                    .flatMap(table -> entryFor(eventBuilder, after, table, since))
                    .ifPresent(entries::add);
        }
        eventBuilder
                .droppedRelations()
                .forEach(oid -> history.find(oid)
                        .ifPresent(table -> entries.add(table.with(since, StreamTable.State.DROPPED, 0))));
        history.save(entries);
        tableDescriber.invalidateUserTypes();
    }

    private Optional<StreamTable> entryFor(DdlEventBuilder eventBuilder, RelationInfo after, Table table, Lsn since) {
        Optional<StreamTable> known = history.find(after.oid());
        if (known.isEmpty()) {
            boolean published = after.created() && after.membership() != 0;
            boolean hasAllRows = (published || (after.created() && table.unlogged())) && !after.createdWithRows();
            return Optional.of(table)
                    .filter(unused -> after.selected())
                    .map(unused -> derivedTables
                            .restrictedState(eventBuilder, table, after.created())
                            .orElse(hasAllRows ? StreamTable.State.CURRENT : StreamTable.State.STALE))
                    .map(state ->
                            StreamTable.of(table, sourceMajor, since, state, published ? after.membership() : 0, 0));
        }
        StreamTable before = known.get();
        boolean sameMembership = before.membership() == after.membership();
        boolean missesRows = !table.unlogged()
                && (!sameMembership
                        || after.membership() == 0
                        || eventBuilder.generatedValues(before.layout(), after)
                        || eventBuilder.changesValueText());
        if (table.unlogged() && before.membership() != 0) {
            LOG.warn("table {} is unlogged now, so its changes no longer stream", table.name());
        }
        return Optional.of(StreamTable.of(
                table,
                sourceMajor,
                since,
                missesRows ? before.outdatedState() : before.state(),
                sameMembership ? after.membership() : 0,
                before.copiedRows()));
    }
}
