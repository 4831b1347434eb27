package org.pgtandem.internal.sink;

import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.SecurityDefiner;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.schema.ModelEntries;
import org.pgtandem.internal.source.MoneyText;
import org.pgtandem.internal.source.ddl.DdlEventBuilder;
import org.pgtandem.internal.target.constraints.BypassedConstraints;
import org.pgtandem.internal.target.constraints.ReplicatedConstraints;
import org.pgtandem.internal.target.constraints.ViolatedChecks;
import org.pgtandem.internal.target.ddl.CheckedDdl;
import org.pgtandem.internal.target.ddl.Dialect;
import org.pgtandem.internal.target.ddl.ForeignKeyValidation;
import org.pgtandem.internal.target.ddl.PlanRunner;
import org.pgtandem.internal.target.write.TableOwnerSandbox;
import org.pgtandem.internal.target.write.TableStatement;
import org.pgtandem.internal.target.write.TruncateCommand;
import org.pgtandem.internal.util.JsonObject;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Makes the change of one {@code ddl} event on the target, inside the open transaction. The change comes from the event's
 * model, by {@link DeltaChange}, or else from its script, which runs as the role that ran the DDL on the source.
 */
final class SchemaReplay {
    private static final String TABLES =
            "SELECT oid FROM pg_class WHERE relkind = 'r' AND oid IN (SELECT to_regclass(unnest(?::text[])))";

    private static final String ADDED = """
            SELECT attname, array_to_string(attmissingval, '') FROM pg_attribute
            WHERE attrelid = ?::oid AND attnum > ? AND attgenerated = '' AND NOT attisdropped
            """;

    private final PgConnection target;
    private final String id;
    private final Mapping mapping;
    private final DeferredForeignKeys deferredForeignKeys;
    private final List<String> tablesWithBypassedChecks = new ArrayList<>();
    private final JsonObject ddl;
    private final String command;

    SchemaReplay(
            PgConnection target, String id, Mapping mapping, DeferredForeignKeys deferredForeignKeys, JsonObject ddl) {
        this.mapping = mapping;
        this.id = id;
        this.target = target;
        this.deferredForeignKeys = deferredForeignKeys;
        this.ddl = ddl;
        this.command = ddl.text("command");
    }

    /**
     * Makes the change.
     *
     * @param parts the {@code ddl_part} lines that came before the event
     * @param hint the hint that says how the user can proceed if the change cannot be made
     */
    void run(List<JsonObject> parts, String hint) {
        try {
            recordReplicatedConstraints();
            emptySuperseded();
            Collection<Table> before = tables(ddl.textArray("relations"));
            List<JsonObject> lines =
                    Stream.concat(parts.stream(), Stream.of(ddl)).toList();
            List<JsonObject> entries = DeltaChange.elementsOf(lines, "model");
            Map<String, String> dropped = ModelEntries.notesIn(entries).get(ModelEntries.DROPPED);
            if (ModelEntries.haveObjects(entries)) {
                makeFromModel(lines, hint);
            } else if (dropped != null) {
                runDroppingScript(dropped.keySet(), hint);
            } else {
                runScript(hint);
            }
            before.forEach(table -> correctDefaults(table, hint));
            restoreBypassedChecks();
            recordReplicatedConstraints();
        } catch (DatabaseException failure) {
            if (failure.isTransientOrDiskFull()) {
                throw failure;
            }
            throw blocked(failure.explanation() + ".", "Remove the cause on the target. Or: " + hint);
        }
    }

    /** The script is tried too, since the source's role may have a right that ours lacks, and it can restart a sequence. */
    private void makeFromModel(List<JsonObject> lines, String hint) {
        SinkPlans plans = new SinkPlans(
                target,
                id,
                ddl.parsed("source_version", Integer::parseInt),
                (cause, fix) -> blocked(cause, fix + (fix.endsWith("\n") ? "" : " ") + "Or: " + hint));
        DeltaChange change = new DeltaChange(target, plans, deferredForeignKeys, lines);
        try {
            change.make();
        } catch (PlanRunner.Refusal refusal) {
            // A CASCADE could drop what only the target has.
            String script = ddl.textOrNull("script");
            if (script == null
                    || !change.isRecoverable()
                    || script.toLowerCase(Locale.ROOT).contains("cascade")) {
                throw plans.blockedBy(refusal);
            }
            try {
                target.inSavepoint(() -> runScript(hint));
            } catch (DatabaseException failure) {
                throw failure.isTransientOrDiskFull() ? failure : plans.blockedBy(refusal);
            }
        }
    }

    private void runDroppingScript(Set<String> dropped, String hint) {
        List<String> losses = DropGuard.runAndFindLosses(target, dropped, () -> runScript(hint));
        if (!losses.isEmpty()) {
            throw blocked(
                    "It would drop what only the target has: " + Lists.abbreviate(losses) + ".",
                    "If the target can do without that, drop it there. Or: " + hint);
        }
    }

    private void runScript(String hint) {
        String script = ddl.textOrNull("script");
        if (script == null) {
            throw blocked(
                    "The stream does not have the statement's text. A stream with masks omits DDL text that has literals, unless it has --allow-clear-ddl.",
                    hint);
        }
        String mapped = mapping.ddl(script).orElseThrow(() -> blocked("The target's tables have other names.", hint));
        SecurityDefiner role = new SecurityDefiner(
                target,
                SecurityDefiner.effectiveRole(target, ddl.text("role"))
                        .orElseThrow(() -> blocked(
                                "The target has no role " + Sql.readable(ddl.text("role")) + ".",
                                "Create it. Or: " + hint)));
        execute(role, translated(mapped, hint));
    }

    /**
     * Completes DDL that the user has run by hand. Existing rows get the source's values in the added columns, whatever
     * default the user gave those columns.
     */
    void completeByHand() {
        recordReplicatedConstraints();
        JsonObject filled = ddl.object("filled");
        for (Table table : tables(List.copyOf(filled.names()))) {
            filled.object(table.name().sql())
                    .asTextMap()
                    .forEach((column, value) -> fill(table, column, inCLocale(table, column, value)));
        }
        restoreBypassedChecks();
    }

    private void recordReplicatedConstraints() {
        new ReplicatedConstraints(target, id).assumeReplicated(ddl.textArray("relations"));
    }

    private void update(Table table, TableStatement statement) {
        if (new ViolatedChecks(target, id)
                .writeBypassingChecks(table.name().sql(), () -> TableOwnerSandbox.execute(target, table, statement))) {
            tablesWithBypassedChecks.add(table.name().sql());
        }
    }

    private void restoreBypassedChecks() {
        if (!tablesWithBypassedChecks.isEmpty()) {
            new BypassedConstraints(target, id).restoreWhereRowsAllow(tablesWithBypassedChecks);
        }
    }

    private void fill(Table table, String column, String value) {
        String name = Sql.identifier(column);
        String differs =
                " WHERE num_nulls(" + name + ") = 1 OR concat(" + name + ") COLLATE \"C\" <> " + Sql.literal(value);
        if (table.findColumn(column).isEmpty()
                || !target.queryBoolean("SELECT true FROM " + table.fromItem() + differs + " LIMIT 1")) {
            return;
        }
        TableStatement update = updated -> "UPDATE " + updated.fromItem() + " SET " + name + " = " + Sql.literal(value);
        if (table.firesForReplicas()) {
            throw blocked(triggerWouldFireDetail(table), "Run this there: " + update.sqlFor(table));
        }
        update(table, updated -> update.sqlFor(updated) + differs);
    }

    /** Returns a new column's value, with any money in it converted to the C locale that pgtandem's sessions use. */
    private String inCLocale(Table table, String column, String value) {
        return target
                .queryLongs(
                        "SELECT atttypid FROM pg_attribute WHERE attrelid = ?::oid AND attname = ?::name",
                        table.oid(),
                        column)
                .stream()
                .flatMap(type -> MoneyText.of(target, type).stream())
                .map(money -> money.toCLocale(value))
                .findFirst()
                .orElse(value);
    }

    private static String triggerWouldFireDetail(Table table) {
        return "The rows of " + table.name()
                + " need the source's values, and a trigger or rule would see that as an update.";
    }

    /**
     * Empties the tables whose rows will arrive again in a snapshot. Their current rows are out of date, so they could
     * violate a new constraint or get different values than on the source.
     */
    private void emptySuperseded() {
        Collection<Table> superseded = tables(ddl.textArray("superseded"));
        if (!superseded.isEmpty()) {
            TruncateCommand.empty(target, List.copyOf(superseded));
        }
    }

    /**
     * Translates the script for the target's version. Events from pgtandem's first release lack the source's version,
     * so their scripts run unchanged.
     */
    private String translated(String script, String hint) {
        String version = ddl.textOrNull("source_version");
        if (version == null) {
            return script;
        }
        Dialect dialect = new Dialect(Integer.parseInt(version), target.major());
        SqlText text = new SqlText(script, backslashEscapes());
        dialect.obstacle(text).ifPresent(cause -> {
            throw blocked(cause, hint);
        });
        return dialect.translate(text).text();
    }

    private void execute(SecurityDefiner role, String script) {
        Map<String, String> settings =
                new LinkedHashMap<>(ddl.object("settings").asTextMap());
        Dialect.removeUnsupportedSettings(settings, target.major());
        Consumer<String> run =
                text -> new CheckedDdl(target, id, command, ddl.textArray("relations"), text, backslashEscapes())
                        .runBypassingChecks(
                                changed -> role.execute(changed, settings), !command.matches("(CREATE|ALTER) TYPE"));
        if (command.equals("ALTER SEQUENCE")) {
            // The sequence's value on the target is only the last sample, so it may lie outside new bounds that the
            // source's value meets. In that case, restart the sequence. A new sample follows every DDL command.
            runOrElse(() -> run.accept(script), "22023", () -> run.accept(script + "\nRESTART"));
        } else if (command.equals("ALTER TABLE") && !ddl.textArray("superseded").isEmpty()) {
            ForeignKeyValidation checks = new ForeignKeyValidation(script, backslashEscapes());
            runOrElse(
                    () -> run.accept(script),
                    DeferredForeignKeys.VIOLATION,
                    () -> deferredForeignKeys.runDeferringValidation(checks, ddl, run));
        } else {
            run.accept(script);
        }
    }

    private void runOrElse(Runnable first, String state, Runnable second) {
        try {
            target.inSavepoint(first);
        } catch (DatabaseException failure) {
            if (!failure.hasState(state)) {
                throw failure;
            }
            second.run();
        }
    }

    /**
     * Gives existing rows the source's values in added columns. A default such as {@code now()} evaluates differently
     * on the target than it did on the source.
     */
    private void correctDefaults(Table table, String hint) {
        if (!command.equals("ALTER TABLE") && !command.equals("ALTER TYPE")) {
            return;
        }
        JsonObject filled = ddl.object("filled").objectOrNull(table.name().sql());
        int lastColumn = table.columns().stream().mapToInt(Column::number).max().orElse(0);
        List<String> assignments = new ArrayList<>();
        for (Map.Entry<String, Optional<String>> actual : target.query(
                ADDED,
                row -> Map.entry(row.text(1), Optional.ofNullable(row.textOrNull(2))),
                table.oid(),
                lastColumn)) {
            Optional<String> wanted = Optional.ofNullable(filled)
                    .map(values -> values.textOrNull(actual.getKey()))
                    .map(value -> inCLocale(table, actual.getKey(), value));
            if (!wanted.equals(actual.getValue())) {
                assignments.add(Sql.identifier(actual.getKey()) + " = "
                        + wanted.map(Sql::literal).orElse("NULL"));
            }
        }
        if (assignments.isEmpty() || !table.hasRows(target)) {
            return;
        }
        if (table.firesForReplicas()) {
            throw blocked(triggerWouldFireDetail(table), hint + " The values are: " + String.join(", ", assignments));
        }
        update(table, updated -> "UPDATE " + updated.fromItem() + " SET " + String.join(", ", assignments));
    }

    private Collection<Table> tables(List<String> names) {
        return names.isEmpty()
                ? List.of()
                : Tables.read(target, target.queryLongs(TABLES, names)).values();
    }

    private boolean backslashEscapes() {
        return "off".equals(ddl.object("settings").textOrNull("standard_conforming_strings"));
    }

    private PgtandemException blocked(String cause, String hint) {
        String statement = ddl.textOrNull("statement");
        return PgtandemException.blocked(Problem.of(
                "could not replay " + command + " on the target, at " + ddl.text("lsn"),
                cause
                        + (statement == null
                                ? ""
                                : "\nThe statement was: " + DdlEventBuilder.summaryOf(statement, backslashEscapes())),
                hint));
    }
}
