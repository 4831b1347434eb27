package org.pgtandem.internal.stream.format;

import static java.util.Objects.requireNonNull;
import static org.pgtandem.internal.stream.format.JsonFragment.fragment;
import static org.pgtandem.internal.stream.format.JsonFragment.quoted;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.util.Base64;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.pgtandem.output.Change;
import org.pgtandem.output.ColumnDefinition;
import org.pgtandem.output.ColumnType;
import org.pgtandem.output.Commit;
import org.pgtandem.output.LogicalMessage;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.PluginContext;
import org.pgtandem.output.RecordOutput;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.output.SchemaDescription;
import org.pgtandem.output.SequenceState;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.Truncation;
import org.pgtandem.output.Values;

/** pgtandem's own lossless format, with one JSON object for each event. docs/reference/formats.md specifies it. */
public final class JsonLines implements OutputPlugin {
    private static final int VERSION = 1;
    private static final JsonFragment OLD = fragment(",\"old\":");
    private static final JsonFragment UNCHANGED = fragment(",\"unchanged\":[");
    private static final JsonFragment SUPERSEDED = fragment(",\"superseded\":true");
    private static final JsonFragment TABLES_REMAIN = fragment(",\"tables_remain\":true");
    private static final JsonFragment COMMIT = fragment("{\"op\":\"commit\"");

    private enum Form {
        NUMBER,
        BOOLEAN,
        STRING
    }

    /** @param label the quoted name and a colon */
    private record Field(JsonFragment name, JsonFragment label, Form form) {}

    /**
     * What is precomputed for one table.
     *
     * @param openings for each kind of change, its line up to the value of {@code new}
     * @param key the table's schema and name
     * @param description the contents of the table's definition line, for detecting a change
     */
    private record TableFragments(
            Map<Change.Kind, JsonFragment> openings, List<Field> fields, List<String> key, List<Object> description) {}

    private final PerTableCache<TableFragments> fragmentCache = new PerTableCache<>(JsonLines::fragmentsOf);
    private final Map<List<String>, List<Object>> described = new HashMap<>();
    private @Nullable JsonOutput output;
    private @Nullable RecordOutput records;
    /** The text before the index in each line of the transaction. {@link #ending} is the text after it. */
    private JsonFragment position = fragment("");

    private JsonFragment ending = fragment("");

    private boolean snapshotContinues;
    private boolean writesModel;
    private long index;

    @Override
    public String name() {
        return "jsonl";
    }

    @Override
    public Set<String> optionNames() {
        return Set.of("model");
    }

    @Override
    public Optional<String> start(PluginContext context) throws IOException {
        writesModel = new FormatOptions(context).flag("model", true);
        output = new JsonOutput(context.output());
        records = context.records().orElse(null);
        return Optional.empty();
    }

    @Override
    public void beginFile() throws IOException {
        described.clear();
        JsonGenerator json = beginLine("format");
        json.writeNumberField("version", VERSION);
        Json.endLine(json);
    }

    @Override
    public void begin(Transaction transaction) {
        position = fragment(",\"lsn\":\"" + transaction.position() + "\",\"index\":");
        ending = fragment(",\"xid\":" + (transaction.isSnapshot() ? "null" : Long.toString(transaction.xid()))
                + ",\"time\":\"" + CommitTimes.iso(transaction.time()) + "\"}\n");
        index = snapshotContinues ? index : 0;
    }

    @Override
    public void row(Change change) throws IOException {
        TableFragments fragments = describe(change.table());
        JsonOutput json = requireNonNull(output);
        json.add(requireNonNull(fragments.openings().get(change.kind())));
        writeValues(json, fragments, change.after().orElse(null));
        json.add(OLD);
        writeValues(json, fragments, change.before().orElse(null));
        json.add(UNCHANGED);
        if (change.kind() == Change.Kind.UPDATE) {
            writeUnchanged(json, fragments, change.after().orElseThrow());
        }
        json.add(']');
        if (change.isSuperseded()) {
            json.add(SUPERSEDED);
        }
        endEvent();
    }

    @Override
    public void truncate(Truncation truncation) throws IOException {
        for (TableDefinition table : truncation.tables()) {
            JsonGenerator json = beginLine("truncate");
            writeName(json, table);
            json.writeBooleanField("cascade", truncation.cascades());
            json.writeBooleanField("restart_identity", truncation.restartsIdentity());
            json.writeBooleanField("before_snapshot", truncation.precedesSnapshot());
            endEvent(json, truncation.transaction());
        }
    }

    @Override
    public void ddl(SchemaChange change) throws IOException {
        List<SchemaJson> parts = SchemaJson.of(change)
                .with("model", writesModel ? change.model() : List.of())
                .split(records == null ? Long.MAX_VALUE : SchemaJson.RECORD_CHARACTERS);
        for (SchemaJson part : parts.subList(0, parts.size() - 1)) {
            JsonGenerator json = beginLine("ddl_part");
            part.writeTo(json);
            endRecord(json, null);
        }
        JsonGenerator json = beginLine("ddl");
        Json.writeDetails(json, change);
        parts.get(parts.size() - 1).writeTo(json);
        endEvent(json, change.transaction());
    }

    @Override
    public boolean wantsSchema() {
        return writesModel;
    }

    @Override
    public void schema(SchemaDescription description) throws IOException {
        List<SchemaJson> parts =
                new SchemaJson().with("model", description.model()).split(SchemaJson.RECORD_CHARACTERS);
        for (int part = 0; part < parts.size(); part++) {
            JsonGenerator json = beginLine("schema");
            json.writeBooleanField("first", description.isFirst() && part == 0);
            json.writeBooleanField("last", description.isLast() && part == parts.size() - 1);
            parts.get(part).writeTo(json);
            json.writeStringField("lsn", description.position().toString());
            endRecord(json, null);
        }
    }

    @Override
    public void sequence(SequenceState sequence) throws IOException {
        JsonGenerator json = beginLine("sequence");
        json.writeStringField("schema", sequence.schema());
        json.writeStringField("sequence", sequence.name());
        json.writeNumberField("last_value", sequence.lastValue());
        json.writeBooleanField("is_called", sequence.isCalled());
        json.writeStringField("lsn", sequence.position().toString());
        Json.endLine(json);
    }

    @Override
    public void message(LogicalMessage message) throws IOException {
        JsonGenerator json = beginLine("message");
        json.writeStringField("prefix", message.prefix());
        Optional<String> text = message.text();
        json.writeStringField(
                text.isPresent() ? "content" : "content_base64",
                text.orElseGet(() -> Base64.getEncoder().encodeToString(message.content())));
        json.writeBooleanField("transactional", message.transaction().isPresent());
        if (message.transaction().isPresent()) {
            endEvent(json, message.transaction().get());
        } else {
            json.writeStringField("lsn", message.position().toString());
            Json.endLine(json);
        }
    }

    @Override
    public void commit(Commit commit) throws IOException {
        snapshotContinues = commit.snapshotContinues();
        if (!snapshotContinues) {
            requireNonNull(output).add(COMMIT);
            if (commit.tablesRemain()) {
                output.add(TABLES_REMAIN);
            }
            endEvent();
        }
        requireNonNull(output).flush();
    }

    @Override
    public void flush(String unused) throws IOException {
        requireNonNull(output).flush();
    }

    /**
     * Returns the table's precomputed fragments. Writes a definition line before the table's first row in each file,
     * and again when its definition has changed.
     */
    private TableFragments describe(TableDefinition table) throws IOException {
        TableFragments fragments = fragmentCache.of(table);
        if (fragments.description().equals(described.put(fragments.key(), fragments.description()))) {
            return fragments;
        }
        JsonGenerator json = beginLine("definition");
        writeName(json, table);
        json.writeArrayFieldStart("columns");
        for (ColumnDefinition column : table.columns()) {
            Json.writeColumn(
                    json, column.id(), column.name(), column.type().name(), column.isGenerated(), column.isMasked());
        }
        json.writeEndArray();
        Json.writeTexts(json, "primary_key", namesAt(table, table.primaryKey()));
        Json.writeTexts(json, "identity", namesAt(table, table.identity()));
        json.writeNumberField("id", table.id());
        Json.writeMoneyFormat(json, table.moneyFormat());
        if (!table.settings().isEmpty()) {
            Json.writeTexts(json, "settings", table.settings());
        }
        endRecord(json, table);
        return fragments;
    }

    /** Ends a line that is a record of its own, although its event may have more lines. */
    private void endRecord(JsonGenerator json, @Nullable TableDefinition table) throws IOException {
        Json.endLine(json);
        if (records != null) {
            requireNonNull(output).flush();
            records.end(table);
        }
    }

    private JsonGenerator beginLine(String operation) throws IOException {
        JsonGenerator json = requireNonNull(output).generator();
        json.writeStartObject();
        json.writeStringField("op", operation);
        return json;
    }

    /** Ends a line that was begun with the generator. */
    private void endEvent(JsonGenerator json, Transaction transaction) throws IOException {
        json.writeStringField("lsn", transaction.position().toString());
        json.writeNumberField("index", index++);
        json.writeFieldName("xid");
        json.writeNumber(transaction.isSnapshot() ? "null" : Long.toString(transaction.xid()));
        json.writeStringField("time", CommitTimes.iso(transaction.time()));
        Json.endLine(json);
    }

    /** Ends a line that was built from fragments. */
    private void endEvent() throws IOException {
        JsonOutput json = requireNonNull(output);
        json.add(position);
        json.addCount(index++);
        json.add(ending);
    }

    private static void writeName(JsonGenerator json, TableDefinition table) throws IOException {
        json.writeStringField("schema", table.schema());
        json.writeStringField("table", table.name());
    }

    private static void writeValues(JsonOutput json, TableFragments fragments, @Nullable Values values)
            throws IOException {
        if (values == null) {
            json.addNull();
            return;
        }
        json.add('{');
        boolean first = true;
        for (int column = 0; column < fragments.fields().size(); column++) {
            Values.State state = values.state(column);
            if (state == Values.State.PRESENT || state == Values.State.NULL) {
                if (!first) {
                    json.add(',');
                }
                first = false;
                writeField(json, fragments.fields().get(column), values, column);
            }
        }
        json.add('}');
    }

    private static void writeField(JsonOutput json, Field field, Values values, int column) throws IOException {
        json.add(field.label());
        if (values.state(column) == Values.State.NULL) {
            json.addNull();
            return;
        }
        byte[] text = values.utf8(column);
        switch (field.form()) {
            case NUMBER -> json.addNumber(text);
            case BOOLEAN -> json.addBoolean(text);
            case STRING -> json.addText(text);
        }
    }

    private static void writeUnchanged(JsonOutput json, TableFragments fragments, Values values) throws IOException {
        boolean first = true;
        for (int column = 0; column < fragments.fields().size(); column++) {
            if (values.state(column) == Values.State.UNCHANGED) {
                if (!first) {
                    json.add(',');
                }
                first = false;
                json.add(fragments.fields().get(column).name());
            }
        }
    }

    private static TableFragments fragmentsOf(TableDefinition table) {
        Map<Change.Kind, JsonFragment> openings = new EnumMap<>(Change.Kind.class);
        for (Change.Kind kind : Change.Kind.values()) {
            openings.put(
                    kind,
                    fragment("{\"op\":" + quoted(kind.name().toLowerCase(Locale.ROOT)) + ",\"schema\":"
                            + quoted(table.schema()) + ",\"table\":" + quoted(table.name()) + ",\"new\":"));
        }
        return new TableFragments(
                openings,
                table.columns().stream()
                        .map(column -> new Field(
                                fragment(quoted(column.name())),
                                fragment(quoted(column.name()) + ":"),
                                formOf(column.type().base())))
                        .toList(),
                List.of(table.schema(), table.name()),
                List.of(
                        table.columns().stream()
                                .map(column -> List.of(
                                        column.id(),
                                        column.name(),
                                        column.type().name(),
                                        column.isGenerated(),
                                        column.isMasked()))
                                .toList(),
                        table.id(),
                        table.primaryKey(),
                        table.identity(),
                        table.moneyFormat(),
                        table.settings()));
    }

    /** Returns the JSON form of a type. A {@code numeric} is a string, since most readers would round a JSON number. */
    private static Form formOf(ColumnType type) {
        return switch (type.isBuiltIn() ? type.catalogName() : "") {
            case "int2", "int4", "int8", "oid", "float4", "float8" -> Form.NUMBER;
            case "bool" -> Form.BOOLEAN;
            default -> Form.STRING;
        };
    }

    private static List<String> namesAt(TableDefinition table, List<Integer> indexes) {
        return indexes.stream()
                .map(column -> table.columns().get(column).name())
                .toList();
    }
}
