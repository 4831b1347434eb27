package org.pgtandem.internal.stream.format;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.core.SerializableString;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.pgtandem.output.Change;
import org.pgtandem.output.Commit;
import org.pgtandem.output.LogicalMessage;
import org.pgtandem.output.MoneyFormat;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.PluginContext;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Truncation;
import org.pgtandem.output.Values;

/**
 * Writes the records that Debezium's PostgreSQL connector produces with Kafka's JSON converter.
 * docs/reference/debezium.md lists the options and the differences.
 *
 * <p>A snapshot row says whether it is the last, so each row is buffered until the next arrives, even across the commit
 * of one part of the snapshot. No position is flushed between parts, and the commit of the last part writes the
 * buffered row. So a position never covers a row that has not been written.
 */
public final class Debezium implements OutputPlugin {
    private record State(
            String prefix,
            DebeziumRecords records,
            DebeziumEnvelope envelope,
            PerTableCache<DebeziumTable> tables,
            Set<String> skipped,
            boolean tombstones,
            SerializableString messageKey,
            SerializableString messageValue) {}

    /**
     * A snapshot row that is buffered until the next row shows whether it is the last.
     *
     * @param snapshotValue the row's {@code source.snapshot} value if it turns out not to be the last
     */
    private record BufferedRow(Change row, String snapshotValue) {}

    private @Nullable State state;
    private @Nullable BufferedRow buffered;

    /**
     * Whether the transaction has a change other than DDL. Debezium never sees a transaction of only DDL, so
     * {@code source.sequence} must not count one.
     */
    private boolean hasChanges;

    @Override
    public String fileExtension() {
        return "json";
    }

    @Override
    public Set<String> optionNames() {
        return Set.of(
                "topic.prefix",
                "schemas.enable",
                "tombstones.on.delete",
                "skipped.operations",
                "unavailable.value.placeholder",
                "decimal.handling.mode",
                "values-only");
    }

    @Override
    public Optional<String> start(PluginContext context) throws IOException {
        FormatOptions options = new FormatOptions(context);
        String prefix = options.text("topic.prefix").orElse(DebeziumRecords.topicName(context.database()));
        if (prefix.isEmpty() || !prefix.equals(DebeziumRecords.topicName(prefix))) {
            throw FormatOptions.invalid("topic.prefix", "made of ASCII letters, digits, dots, hyphens and underscores");
        }
        String placeholder = options.text("unavailable.value.placeholder").orElse("__debezium_unavailable_value");
        String decimalMode = options.choice("decimal.handling.mode", "precise", "double", "string");
        state = new State(
                prefix,
                new DebeziumRecords(
                        context, prefix, options.flag("schemas.enable", true), options.flag("values-only", false)),
                new DebeziumEnvelope(prefix, context.database()),
                new PerTableCache<>(table -> new DebeziumTable(
                        table,
                        prefix,
                        placeholder,
                        new DebeziumTypes(decimalMode, table.moneyFormat().orElse(MoneyFormat.C)))),
                options.choices("skipped.operations", "none", "none", "c", "u", "d", "t"),
                options.flag("tombstones.on.delete", true),
                DebeziumSchemas.text(DebeziumSchemas.messageKey()),
                DebeziumSchemas.text(DebeziumSchemas.messageValue()));
        return Optional.empty();
    }

    @Override
    public void row(Change change) throws IOException {
        hasChanges = true;
        switch (change.kind()) {
            case SNAPSHOT -> bufferSnapshotRow(change);
            case INSERT -> write(change, "c", "false", Map.of());
            case UPDATE -> update(change);
            case DELETE -> write(change, "d", "false", Map.of());
        }
    }

    @Override
    public void truncate(Truncation truncation) throws IOException {
        State current = requireNonNull(state);
        hasChanges = true;
        for (TableDefinition definition :
                current.skipped().contains("t") ? List.<TableDefinition>of() : truncation.tables()) {
            DebeziumTable table = current.tables().of(definition);
            DebeziumEnvelope.Origin origin = new DebeziumEnvelope.Origin(
                    Optional.of(truncation.transaction()),
                    truncation.position(),
                    definition.schema(),
                    definition.name(),
                    "false");
            DebeziumRecords.Writer payload = json -> current.envelope()
                    .writeRow(json, table, origin, "t", Optional.empty(), Optional.empty(), Optional.empty());
            current.records()
                    .writeForTable(
                            definition,
                            table.topic(),
                            Optional.empty(),
                            Optional.of(new DebeziumRecords.Data(table.valueSchema(), payload)),
                            Map.of());
        }
    }

    @Override
    public void message(LogicalMessage message) throws IOException {
        State current = requireNonNull(state);
        hasChanges |= message.transaction().isPresent();
        DebeziumRecords.Writer key = json -> {
            json.writeStartObject();
            json.writeStringField("prefix", message.prefix());
            json.writeEndObject();
        };
        current.records()
                .writeMessage(
                        current.prefix() + ".message",
                        new DebeziumRecords.Data(current.messageKey(), key),
                        new DebeziumRecords.Data(
                                current.messageValue(),
                                json -> current.envelope().writeMessage(json, message)));
    }

    @Override
    public void commit(Commit commit) throws IOException {
        BufferedRow last = buffered;
        if (last != null && !commit.snapshotContinues()) {
            buffered = null;
            write(last.row(), "r", "last", Map.of());
        }
        if (hasChanges && !commit.transaction().isSnapshot()) {
            requireNonNull(state).envelope().recordCommit(commit);
        }
        hasChanges = false;
        requireNonNull(state).records().flush();
    }

    @Override
    public void flush(String position) throws IOException {
        requireNonNull(state).records().flush();
    }

    private void bufferSnapshotRow(Change row) throws IOException {
        BufferedRow earlier = buffered;
        if (earlier == null) {
            buffered = new BufferedRow(row, "first");
            return;
        }
        boolean sameTable = earlier.row().table().equals(row.table());
        boolean keepsSnapshotValue = sameTable || earlier.snapshotValue().equals("first");
        write(earlier.row(), "r", keepsSnapshotValue ? earlier.snapshotValue() : "last_in_data_collection", Map.of());
        buffered = new BufferedRow(row, sameTable ? "true" : "first_in_data_collection");
    }

    /**
     * Writes an update. A change of the key becomes a delete and then an insert. But if the source did not send an
     * unchanged TOAST value, the insert would lack it. In that case the new key is written first, as an update, so that
     * the consumer can still copy the value from the row with the old key.
     */
    private void update(Change change) throws IOException {
        DebeziumTable table = requireNonNull(state).tables().of(change.table());
        Values after = change.after().orElseThrow();
        Optional<Values> before = change.before().filter(old -> table.changesKey(old, after));
        if (before.isEmpty()) {
            write(change, "u", "false", Map.of());
            return;
        }
        Map<String, DebeziumRecords.Data> newKey = Map.of("__debezium.newkey", key(table, after, before));
        Map<String, DebeziumRecords.Data> oldKey =
                Map.of("__debezium.oldkey", key(table, before.get(), Optional.empty()));
        boolean lacksValues = !table.unknownColumns(after, before).isEmpty();
        if (lacksValues) {
            write(change, "u", "false", oldKey);
        }
        write(change, "d", "false", newKey);
        if (!lacksValues) {
            write(change, "c", "false", oldKey);
        }
    }

    private void write(Change change, String operation, String snapshot, Map<String, DebeziumRecords.Data> headers)
            throws IOException {
        State current = requireNonNull(state);
        // Each half of a key change is skipped if skipped.operations lists either updates or that half's own operation.
        if (current.skipped().contains(operation)
                || (change.kind() == Change.Kind.UPDATE && current.skipped().contains("u"))) {
            return;
        }
        TableDefinition definition = change.table();
        DebeziumTable table = current.tables().of(definition);
        Optional<Values> before = change.before().filter(unused -> !operation.equals("c"));
        Optional<Values> after = change.after().filter(unused -> !operation.equals("d"));
        Optional<DebeziumRecords.Data> key = Optional.of(
                        key(table, after.or(() -> before).orElseThrow(), change.before()))
                .filter(unused -> table.hasKey());
        DebeziumEnvelope.Origin origin = new DebeziumEnvelope.Origin(
                Optional.of(change.transaction()), change.position(), definition.schema(), definition.name(), snapshot);
        DebeziumRecords.Writer payload =
                json -> current.envelope().writeRow(json, table, origin, operation, before, after, change.before());
        current.records()
                .writeForTable(
                        definition,
                        table.topic(),
                        key,
                        Optional.of(new DebeziumRecords.Data(table.valueSchema(), payload)),
                        headers);
        if (operation.equals("d") && current.tombstones()) {
            current.records().writeForTable(definition, table.topic(), key, Optional.empty(), headers);
        }
    }

    private static DebeziumRecords.Data key(DebeziumTable table, Values values, Optional<Values> earlier) {
        return new DebeziumRecords.Data(table.keySchema(), json -> table.writeKey(json, values, earlier));
    }
}
