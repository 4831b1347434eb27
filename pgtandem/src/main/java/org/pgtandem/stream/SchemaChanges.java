package org.pgtandem.stream;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.catalog.Column;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.catalog.Table;
import org.pgtandem.connect.Database;
import org.pgtandem.ddl.Account;
import org.pgtandem.ddl.Command;
import org.pgtandem.ddl.DdlLog;
import org.pgtandem.ddl.Described;
import org.pgtandem.decode.RowChange;
import org.pgtandem.output.MoneyFormat;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.output.Transaction;
import org.pgtandem.state.Odometer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Turns the rows of the log table into events, and keeps the book and the masks up with what DDL did. */
final class SchemaChanges {
    private static final Logger LOG = LoggerFactory.getLogger(SchemaChanges.class);

    private record Filled(Map<String, Map<String, String>> values, Optional<MoneyFormat> moneyFormat) {}

    private final Control control;
    private final TableBook book;
    private final Masks masks;
    private final NewTables newTables;
    private final boolean hidesLiterals;
    private final Definitions definitions;
    private final Odometer odometer;
    private final int sourceMajor;
    private @Nullable DdlLog log;

    SchemaChanges(
            Control control,
            TableBook book,
            Masks masks,
            NewTables newTables,
            Definitions definitions,
            Odometer odometer,
            boolean hidesLiterals) {
        this.newTables = newTables;
        this.hidesLiterals = hidesLiterals;
        this.control = control;
        this.book = book;
        this.masks = masks;
        this.definitions = definitions;
        this.odometer = odometer;
        this.sourceMajor = control.ask(Database::major);
    }

    List<SchemaChange> row(Transaction transaction, RowChange change) {
        if (!change.isInsert()) {
            return List.of();
        }
        if (log == null) {
            log = new DdlLog(control.stream().id(), (int) transaction.xid(), change.commit());
        }
        return follow(transaction, log.accept(change.identifying()));
    }

    /** Call at each commit. */
    List<SchemaChange> finish(Transaction transaction) {
        DdlLog ended = log;
        log = null;
        return ended == null ? List.of() : follow(transaction, ended.finish());
    }

    private List<SchemaChange> follow(Transaction transaction, List<Command> commands) {
        List<SchemaChange> events = new ArrayList<>();
        for (Command command : commands) {
            Account account = new Account(command, hidesLiterals);
            account.failure()
                    .ifPresent(cause ->
                            LOG.warn("our trigger on the source could not record a {}: {}", account.tag(), cause));
            boolean told = !account.concernsOnlyOthers(oid -> book.find(oid).isPresent());
            Filled filled = told ? filledValues(command, account) : new Filled(Map.of(), Optional.empty());
            record(command, account);
            if (told) {
                odometer.addDdl(transaction.time(), account.summary());
                events.add(new Events.Altered(
                        transaction,
                        account.tag(),
                        account.statement(),
                        account.script(),
                        sourceMajor,
                        account.role(),
                        Collections.unmodifiableMap(account.settings()),
                        account.relationNames(),
                        filled.values(),
                        filled.moneyFormat(),
                        superseded(account)));
            }
        }
        return events;
    }

    private Filled filledValues(Command command, Account account) {
        Map<String, Map<String, String>> filled = new HashMap<>();
        Optional<MoneyFormat> moneyFormat = Optional.empty();
        for (Described after : command.relations().values()) {
            Map<String, String> values = new HashMap<>(book.find(after.oid())
                    .filter(before -> !before.mayHoldMaskedValues())
                    .map(before -> account.filledValues(before.layout(), after))
                    .orElse(Map.of()));
            values.keySet().removeIf(column -> masks.covers(after.oid(), column));
            for (Column column : after.table().map(Table::columns).orElse(List.of())) {
                Optional<String> money = Optional.ofNullable(values.get(column.name()))
                        .flatMap(text -> definitions.money().fromC(column.typeOid(), text));
                if (money.isPresent()) {
                    values.put(column.name(), money.get());
                    moneyFormat = Optional.of(definitions.money().format());
                }
            }
            if (!values.isEmpty()) {
                filled.put(after.name().sql(), Map.copyOf(values));
            }
        }
        return new Filled(Map.copyOf(filled), moneyFormat);
    }

    private List<String> superseded(Account account) {
        Set<Long> involved = account.involvedRelations();
        Stream<Followed> tables = account.mayReadAnyTable()
                ? book.all().stream()
                : involved.stream().flatMap(oid -> book.find(oid).stream());
        return tables.filter(Followed::needsSnapshot)
                .map(table -> table.layout().name().toString())
                .sorted()
                .toList();
    }

    /** A position that equals the start of the commit record does not include the transaction. */
    private void record(Command command, Account account) {
        Lsn since = command.commit().next();
        List<Followed> entries = new ArrayList<>();
        for (Described after : command.relations().values()) {
            if (after.isTable() && !masks.isEmpty()) {
                teachMasks(command, account, after);
            }
            after.table()
                    .flatMap(table -> entryFor(account, after, table, since))
                    .ifPresent(entries::add);
        }
        account.droppedRelations()
                .forEach(oid -> book.find(oid)
                        .ifPresent(table -> entries.add(table.with(since, Followed.Standing.DROPPED, 0))));
        book.save(entries);
        definitions.forget();
    }

    private void teachMasks(Command command, Account account, Described after) {
        Map<Integer, String> columns = after.table().map(Masks::numbered).orElse(Map.of());
        boolean isHeir = after.lineage().size() == 1
                && after.table().filter(table -> !table.parents().isEmpty()).isPresent();

        // The log has a partition's ancestors. An heir's are in the catalog, or else among all that the command needs.
        boolean lostParents = isHeir && masks.learnFromCatalog(after.oid()).size() == 1;
        masks.learn(after.oid(), after.name(), lostParents ? command.needs() : after.lineage(), columns);
        account.computedColumns().forEach((column, inputs) -> {
            boolean wholeRow = inputs.contains(after.name().name())
                    && !columns.containsValue(after.name().name());
            masks.derive(after.oid(), columns, column, wholeRow ? columns.values() : inputs);
        });
    }

    private Optional<Followed> entryFor(Account account, Described after, Table table, Lsn since) {
        Optional<Followed> known = book.find(after.oid());
        if (known.isEmpty()) {
            boolean published = after.created() && after.membership() != 0;
            boolean whole = (published || (after.created() && table.unlogged())) && !after.createdWithRows();
            return Optional.of(table)
                    .filter(unused -> after.selected())
                    .map(unused -> newTables
                            .restriction(account, table, after.created())
                            .orElse(whole ? Followed.Standing.CURRENT : Followed.Standing.STALE))
                    .map(standing ->
                            Followed.of(table, sourceMajor, since, standing, published ? after.membership() : 0, 0));
        }
        Followed before = known.get();
        boolean sameEntry = before.membership() == after.membership();
        boolean missesRows = !table.unlogged()
                && (!sameEntry
                        || after.membership() == 0
                        || account.madeValues(before.layout(), after)
                        || account.changedValuesText());
        if (table.unlogged() && before.membership() != 0) {
            LOG.warn("table {} is unlogged now, so its changes no longer stream", table.name());
        }
        return Optional.of(Followed.of(
                table,
                sourceMajor,
                since,
                missesRows ? before.outdated() : before.standing(),
                sameEntry ? after.membership() : 0,
                before.copiedRows()));
    }
}
