package org.pgtandem.internal.sink;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.target.constraints.BypassedConstraints;
import org.pgtandem.internal.target.constraints.ReplicatedConstraints;
import org.pgtandem.internal.target.write.BatchBuilder;
import org.pgtandem.internal.target.write.BatchWriter;
import org.pgtandem.internal.target.write.TruncateCommand;
import org.pgtandem.internal.util.JsonObject;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.TopicRecord;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Applies jsonl events to the target. The first event after a commit begins a new transaction. One thread at a time may
 * use an instance.
 */
final class SinkApplier {
    private static final Logger LOG = LoggerFactory.getLogger(SinkApplier.class);

    /**
     * The heap bytes at which a batch is written. The limit is small because all tasks of a Kafka Connect worker share
     * one heap.
     */
    private static final long BATCH_HEAP_BYTES = 8 << 20;

    private static final String SET_SEQUENCE =
            "SELECT setval(seqrelid, ?, ?) FROM pg_sequence WHERE seqrelid = to_regclass(?) AND ? BETWEEN seqmin AND seqmax";

    private final String topic;
    private final Mapping mapping;
    private final Set<Long> skippedDdl;
    private final BatchWriter writer;
    private final BatchBuilder batch;
    private final SinkTables sinkTables;
    private final DeferredForeignKeys deferredForeignKeys;
    private final DeferredRefreshes deferredRefreshes;
    private final List<JsonObject> ddlParts = new ArrayList<>();
    private @Nullable InitialSchema description;
    private boolean open;
    private boolean schemaChanged;

    SinkApplier(PgConnection target, String topic, Mapping mapping, Set<Long> skippedDdl) {
        this.topic = topic;
        this.mapping = mapping;
        this.skippedDdl = skippedDdl;
        this.writer = new BatchWriter(target, ReplicatedConstraints.idOfSink(topic), RunOptions.OnConflict.STOP);
        this.batch = new BatchBuilder(writer, BATCH_HEAP_BYTES);
        this.sinkTables = new SinkTables(this::connection, topic, mapping);
        this.deferredForeignKeys = new DeferredForeignKeys(target, topic);
        this.deferredRefreshes = new DeferredRefreshes(target, topic);
    }

    void apply(TopicRecord entry, JsonObject event) {
        begin();
        if (description != null && !event.text("op").matches("schema|format")) {
            createSchema();
        }
        switch (event.text("op")) {
            case "schema" -> describe(event);
            case "ddl_part" -> ddlParts.add(event);
            case "snapshot", "insert", "update", "delete" -> write(event);
            case "definition" -> sinkTables.define(SinkTables.nameIn(event), entry.line());
            case "truncate" ->
                TruncateCommand.empty(connection(), List.of(sinkTables.tableToEmpty(SinkTables.nameIn(event))));
            case "ddl" -> replay(entry, event);
            case "sequence" -> setSequence(event);
            case "commit" -> endTransaction(event);
            case "format" -> requireVersion(event.text("version"));
            // Logical messages have no effect on a database, and the format requires readers to ignore unknown
            // operations.
            default -> {}
        }
    }

    /**
     * Returns whether the open transaction has run DDL. If so, it must commit when the source transaction ends, because
     * a new enum label cannot be used before its commit.
     */
    boolean hasChangedSchema() {
        return schemaChanged;
    }

    /** Writes all pending rows, and returns the connection with a transaction open. */
    PgConnection connection() {
        begin();
        batch.flush();
        return writer.connection();
    }

    void commit() {
        connection().execute("COMMIT");
        open = false;
        schemaChanged = false;
    }

    private void begin() {
        if (!open) {
            writer.begin();
            open = true;
        }
    }

    private void write(JsonObject row) {
        if (!row.flag("superseded")) {
            SinkTables.OpenTable table = sinkTables.writerFor(row);
            RowChange change = new RowDecoder(table.mapping().layout().columns(), table.money()).change(row);
            batch.add(table.writer(), table.mapping().rows().apply(change));
        }
    }

    /** Collects a line of the schema's description. No offset is stored before its end, so a sink never resumes in the middle. */
    private void describe(JsonObject line) {
        if (line.flag("first")) {
            description = new InitialSchema(connection(), topic);
        }
        if (description != null) {
            description.add(line.objectArray("model"));
            if (line.flag("last")) {
                createSchema();
            }
        }
    }

    private void createSchema() {
        connection();
        requireNonNull(description).create(deferredRefreshes, () -> {
            commit();
            connection();
        });
        description = null;
        schemaChanged = true;
    }

    private void replay(TopicRecord entry, JsonObject ddl) {
        sinkTables.restoreSourceSettings();
        SchemaReplay replay = new SchemaReplay(
                connection(), ReplicatedConstraints.idOfSink(topic), mapping, deferredForeignKeys, ddl);
        long number = entry.number();
        if (skippedDdl.contains(number)) {
            LOG.warn("skipped the {} in record {} of topic {}, as requested", ddl.text("command"), number, topic);
            replay.completeByHand();
        } else {
            replay.run(
                    ddlParts, "Make the change by hand, and add " + topic + ":" + number + " to the setting skip.ddl.");
        }
        ddlParts.clear();
        deferredForeignKeys.updateAfterDdl();
        deferredRefreshes.recordIfNeeded(ddl, entry.line());
        sinkTables.forgetWriters();
        schemaChanged = true;
    }

    private void setSequence(JsonObject sample) {
        TargetName name = mapping.targetName(new TableName(sample.text("schema"), sample.text("sequence")));
        long value = sample.parsed("last_value", Long::parseLong);
        if (connection()
                .queryLongs(SET_SEQUENCE, value, sample.flag("is_called"), name.sql(), value)
                .isEmpty()) {
            LOG.warn(
                    "the target has no sequence {} that can hold {}; unless DDL has just changed it, it is now behind",
                    name,
                    value);
        }
    }

    private void endTransaction(JsonObject commit) {
        if (commit.textOrNull("xid") == null) {
            PgConnection target = connection();
            if (!commit.flag("tables_remain")) {
                new BypassedConstraints(target, ReplicatedConstraints.idOfSink(topic)).restoreWhereRowsAllow();
            }
            deferredForeignKeys.validate();
            deferredRefreshes.refresh(commit.flag("tables_remain"));
        }
    }

    private static void requireVersion(String version) {
        if (!version.equals("1")) {
            throw new JsonObject.Malformed(
                    "It has version " + version + " of the format, and this release knows version 1.");
        }
    }
}
