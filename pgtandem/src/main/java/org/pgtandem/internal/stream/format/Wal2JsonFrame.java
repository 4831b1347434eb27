package org.pgtandem.internal.stream.format;

import static java.util.Objects.requireNonNull;
import static org.pgtandem.internal.stream.format.JsonFragment.fragment;
import static org.pgtandem.internal.stream.format.Wal2JsonSpacing.DOCUMENT;
import static org.pgtandem.internal.stream.format.Wal2JsonSpacing.ENTRY;

import java.io.IOException;
import java.io.OutputStream;
import java.util.EnumMap;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.pgtandem.output.Commit;
import org.pgtandem.output.PluginContext;
import org.pgtandem.output.RecordOutput;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.WalPosition;

/**
 * Writes what wal2json puts around its entries. A transaction's entries are buffered until its commit, because the text
 * before them contains the end of the commit record ({@code nextlsn}). The exception is version 2 on an output that
 * accepts records: there each entry is written at once as a record with a key, and the BEGIN entry has no
 * {@code nextlsn}.
 */
final class Wal2JsonFrame {
    /** The kinds of entry. Version 1 prints their names in lower case, and version 2 their first letters. */
    enum Action {
        BEGIN,
        COMMIT,
        INSERT,
        UPDATE,
        DELETE,
        TRUNCATE,
        MESSAGE;

        private final String word = name().toLowerCase(Locale.ROOT);

        String word() {
            return word;
        }
    }

    /** The size at which a snapshot's record is ended, well below the megabyte that Kafka allows by default. */
    private static final int SNAPSHOT_RECORD_BYTES = 256 << 10;

    private final Wal2JsonOptions options;
    private final @Nullable RecordOutput records;
    private final boolean entriesAreRecords;
    private final Wal2JsonSpacing spacing;
    private final OutputStream output;
    private final SpillBuffer buffer;
    private final JsonOutput outer;
    private final JsonOutput entries;
    private final Map<Action, JsonFragment> openings = new EnumMap<>(Action.class);
    private final JsonFragment beforeEntry;
    private final JsonFragment afterEntry;
    private final JsonFragment beforeChanges;
    private final JsonFragment afterChanges;

    /** The xid and timestamp fields that each entry of version 2 has in the current transaction. */
    private JsonFragment transactionFields;

    private final JsonFragment nullTransactionFields;
    private boolean inTransaction;
    private boolean empty = true;

    Wal2JsonFrame(Wal2JsonOptions options, PluginContext context, SpillBuffer buffer) throws IOException {
        this.records = context.records().orElse(null);
        this.entriesAreRecords = records != null && options.version() == 2;
        this.options = options;
        this.spacing = new Wal2JsonSpacing(options.pretty());
        this.output = context.output();
        this.buffer = buffer;
        this.outer = new JsonOutput(output);
        this.entries = entriesAreRecords ? outer : new JsonOutput(buffer);
        for (Action action : Action.values()) {
            openings.put(
                    action,
                    fragment(
                            options.version() == 1
                                    ? spacing.first("kind", ENTRY) + "\"" + action.word() + "\""
                                    : "{\"action\":\"" + action.name().charAt(0) + "\""));
        }
        this.beforeEntry = fragment(spacing.line(ENTRY - 1, options.chunks()));
        this.afterEntry = fragment(options.version() == 1 ? spacing.end(ENTRY) : "}\n");
        this.beforeChanges = fragment(spacing.label("change", DOCUMENT) + "[");
        this.afterChanges = documentEnd(options.chunks());
        this.nullTransactionFields =
                fragment((options.xids() ? ",\"xid\":null" : "") + (options.timestamp() ? ",\"timestamp\":null" : ""));
        this.transactionFields = nullTransactionFields;
    }

    void begin(Transaction transaction) throws IOException {
        inTransaction = true;
        if (options.version() == 2 && (options.xids() || options.timestamp())) {
            transactionFields = fragment((options.xids() ? ",\"xid\":" + transaction.xid() : "")
                    + (options.timestamp() ? ",\"timestamp\":" + timestamp(transaction) : ""));
        }
        if (entriesAreRecords && options.transaction()) {
            beginAction(outer, Action.BEGIN, transaction.position());
            endEntry();
        }
    }

    /**
     * Ends the current record if a snapshot has filled it. A snapshot is not a transaction of the source, so its
     * document may be split anywhere.
     */
    void endSnapshotRecordIfFull(Transaction transaction) throws IOException {
        if (records != null && transaction.isSnapshot() && buffer.exceeds(SNAPSHOT_RECORD_BYTES)) {
            writeDocument(transaction, transaction.position());
            records.end(null);
        }
    }

    /** Begins an entry, and returns the output for its further fields. */
    JsonOutput beginEntry(Action action, WalPosition position) throws IOException {
        if (options.version() == 2) {
            beginAction(entries, action, position);
            return entries;
        }
        entries.add(inTransaction ? beforeEntry : fragment(spacing.line(ENTRY - 1)));
        if (!empty) {
            entries.add(',');
        }
        empty = false;
        entries.add(requireNonNull(openings.get(action)));
        return entries;
    }

    void addField(String name, String json) throws IOException {
        entries.add(fragment(spacing.next(name, ENTRY) + json));
    }

    void endEntry() throws IOException {
        entries.add(afterEntry);
        if (entriesAreRecords) {
            entries.flush();
        }
    }

    void commit(Commit commit) throws IOException {
        if (options.version() == 2) {
            if (!entriesAreRecords) {
                writeBoundary(Action.BEGIN, commit);
                writeBuffered();
            }
            writeBoundary(Action.COMMIT, commit);
        } else {
            writeDocument(commit.transaction(), commit.end());
        }
        outer.flush();
        inTransaction = false;
    }

    /** Writes out a buffered entry that belongs to no transaction. */
    void writeNonTransactional() throws IOException {
        if (options.version() == 2) {
            writeBuffered();
        } else {
            outer.add('{');
            writeBufferedAsArray(documentEnd(false));
            outer.flush();
        }
    }

    private void writeDocument(Transaction transaction, WalPosition end) throws IOException {
        outer.add('{');
        if (options.xids()) {
            outer.add(fragment(spacing.label("xid", DOCUMENT) + transaction.xid() + ","));
        }
        if (options.lsn()) {
            outer.add(fragment(spacing.label("nextlsn", DOCUMENT) + "\"" + end + "\","));
        }
        if (options.timestamp()) {
            outer.add(fragment(spacing.label("timestamp", DOCUMENT) + timestamp(transaction) + ","));
        }
        writeBufferedAsArray(afterChanges);
        outer.flush();
    }

    private void beginAction(JsonOutput json, Action action, WalPosition position) throws IOException {
        json.add(requireNonNull(openings.get(action)));
        json.add(inTransaction ? transactionFields : nullTransactionFields);
        if (options.lsn()) {
            json.add(fragment(",\"lsn\":\"" + position + "\""));
        }
    }

    private void writeBoundary(Action action, Commit commit) throws IOException {
        if (options.transaction()) {
            beginAction(outer, action, commit.transaction().position());
            if (options.lsn()) {
                outer.add(fragment(",\"nextlsn\":\"" + commit.end() + "\""));
            }
            outer.add(afterEntry);
        }
    }

    private void writeBufferedAsArray(JsonFragment end) throws IOException {
        outer.add(beforeChanges);
        writeBuffered();
        outer.add(end);
    }

    private void writeBuffered() throws IOException {
        outer.flush();
        entries.flush();
        buffer.drainTo(output);
        empty = true;
    }

    private JsonFragment documentEnd(boolean inChunks) {
        return fragment(spacing.line(DOCUMENT, inChunks) + "]" + spacing.end(DOCUMENT) + "\n");
    }

    private static String timestamp(Transaction transaction) {
        return "\"" + CommitTimes.postgres(transaction.time()) + "\"";
    }
}
