package org.pgtandem.sink;

import java.util.List;
import java.util.Set;
import org.pgtandem.batch.Batch;
import org.pgtandem.batch.ParcelWriter;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.Database;
import org.pgtandem.model.RunOptions;
import org.pgtandem.state.Carried;
import org.pgtandem.state.SetAside;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gives each line its effect on the target, in one open transaction after another. For one thread at a time. */
final class Effects {
    private static final Logger LOG = LoggerFactory.getLogger(Effects.class);

    /** A worker's heap is shared by all its tasks. */
    private static final long BATCH_WEIGHT = 8 << 20;

    private static final String SET_SEQUENCE =
            "SELECT setval(seqrelid, ?, ?) FROM pg_sequence WHERE seqrelid = to_regclass(?) AND ? BETWEEN seqmin AND seqmax";

    private final String topic;
    private final Set<Long> skippedDdl;
    private final ParcelWriter writer;
    private final Batch batch;
    private final Definitions definitions;
    private final LateKeys lateKeys;
    private final LateViews lateViews;
    private boolean open;
    private boolean schemaChanged;

    Effects(Database target, String topic, Set<Long> skippedDdl) {
        this.topic = topic;
        this.skippedDdl = skippedDdl;
        this.writer = new ParcelWriter(target, Carried.ofSink(topic), RunOptions.OnConflict.STOP);
        this.batch = new Batch(writer, BATCH_WEIGHT, Runnable::run);
        this.definitions = new Definitions(this::connection, topic);
        this.lateKeys = new LateKeys(target, topic);
        this.lateViews = new LateViews(target, topic);
    }

    void apply(Entry entry, Line line) {
        begin();
        switch (line.op()) {
            case "snapshot", "insert", "update", "delete" -> write(line);
            case "definition" -> definitions.define(line.table(), entry.line());
            case "truncate" -> Batch.empty(connection(), List.of(definitions.tableToEmpty(line.table())));
            case "ddl" -> replay(entry, line);
            case "sequence" -> setSequence(line);
            case "commit" -> endTransaction(line);
            case "format" -> requireVersion(line.text("version"));
            // Messages are for programs, and the format says to ignore what we don't know.
            default -> {}
        }
    }

    /** If so, the source's transaction must commit by itself: an enum's new label is of no use before that. */
    boolean hasChangedSchema() {
        return schemaChanged;
    }

    /** The connection, inside the transaction, with every row so far written. */
    Database connection() {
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

    private void write(Line row) {
        if (!row.flag("superseded")) {
            Definitions.Opened table = definitions.writerFor(row);
            batch.add(table.writer(), Rows.change(row, table.writer().layout().columns(), table.money()));
        }
    }

    private void replay(Entry entry, Line ddl) {
        definitions.recallSettings();
        SchemaReplay replay = new SchemaReplay(connection(), Carried.ofSink(topic), lateKeys, ddl);
        long number = entry.number();
        if (skippedDdl.contains(number)) {
            LOG.warn("skipped the {} in record {} of topic {}, as asked", ddl.text("command"), number, topic);
            replay.completeByHand();
        } else {
            replay.run("Make the change by hand, and add " + topic + ":" + number + " to the setting skip.ddl.");
        }
        lateKeys.follow();
        lateViews.note(ddl, entry.line());
        definitions.forgetWriters();
        schemaChanged = true;
    }

    private void setSequence(Line sample) {
        TableName name = new TableName(sample.text("schema"), sample.text("sequence"));
        long value = Long.parseLong(sample.text("last_value"));
        if (connection()
                .numbers(SET_SEQUENCE, value, sample.flag("is_called"), name.sql(), value)
                .isEmpty()) {
            LOG.warn(
                    "the target has no sequence {} that can hold {}; unless DDL has just changed it, it is now behind",
                    name,
                    value);
        }
    }

    private void endTransaction(Line commit) {
        if (commit.textOrNull("xid") == null) {
            Database target = connection();
            if (!commit.flag("tables_remain")) {
                new SetAside(target, Carried.ofSink(topic)).putBackWhereRowsAllow();
            }
            lateKeys.validate();
            lateViews.refresh(commit.flag("tables_remain"));
        }
    }

    private static void requireVersion(String version) {
        if (!version.equals("1")) {
            throw new Line.Malformed("It has version " + version + " of the format, and this release knows version 1.");
        }
    }
}
