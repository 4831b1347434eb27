package org.pgtandem.internal.stream.format;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.output.Change;
import org.pgtandem.output.ColumnDefinition;
import org.pgtandem.output.Commit;
import org.pgtandem.output.LogicalMessage;
import org.pgtandem.output.PluginContext;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.output.SequenceState;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.Truncation;
import org.pgtandem.output.Values;
import org.pgtandem.output.WalPosition;

/**
 * The CSV format (RFC 4180). It has one record for each column of each change, so that all tables share one set of
 * fields, whatever their definitions. docs/reference/formats.md specifies it.
 */
public final class Csv extends CharacterFormat {
    private static final String HEADER = "lsn,index,xid,time,op,schema,table,column,type,new,old,missing\r\n";
    private static final Pattern FORMULA = Pattern.compile(" *[-=+@－＝＋＠\t\r\n']");
    private static final Pattern NUMBER = Pattern.compile("-\\d+(\\.\\d+)?(e[-+]\\d+)?");

    private boolean forSpreadsheet;
    private boolean snapshotContinues;
    private String position = "";
    private String xidAndTime = "";
    private long index;

    @Override
    public String name() {
        return "csv";
    }

    @Override
    public Set<String> optionNames() {
        return Set.of("spreadsheet");
    }

    @Override
    public Optional<String> start(PluginContext context) {
        forSpreadsheet = new FormatOptions(context).flag("spreadsheet", false);
        return super.start(context);
    }

    /** Writes the header. A spreadsheet gets a byte order mark too, or it would assume the system's own encoding. */
    @Override
    public void beginFile() throws IOException {
        write(forSpreadsheet ? "\uFEFF" + HEADER : HEADER);
    }

    @Override
    public void begin(Transaction transaction) {
        position = transaction.position().toString();
        xidAndTime = (transaction.isSnapshot() ? "" : transaction.xid()) + "," + CommitTimes.iso(transaction.time());
        index = snapshotContinues ? index : 0;
    }

    @Override
    public void row(Change change) throws IOException {
        TableDefinition table = change.table();
        String start =
                nextPrefix() + fields(change.kind().name().toLowerCase(Locale.ROOT), table.schema(), table.name());
        boolean written = false;
        for (int at = 0; at < table.columns().size(); at++) {
            int column = at;
            Optional<Values> after = change.after().filter(values -> values.isKnown(column));
            Optional<Values> before =
                    change.before().or(() -> unchangedKey(change, column)).filter(values -> values.isKnown(column));
            if (change.after().isPresent() || before.isPresent()) {
                ColumnDefinition definition = table.columns().get(column);
                write(start
                        + fields(
                                definition.name(),
                                definition.type().name(),
                                after.map(values -> values.text(column)).orElse(null),
                                before.map(values -> values.text(column)).orElse(null),
                                missing(after.isEmpty(), before.isEmpty()))
                        + "\r\n");
                written = true;
            }
        }
        if (!written) {
            write(start + ",,,,,\r\n");
        }
    }

    /**
     * Returns the new row as the old value of a key column in an update. The source sends no old key if it is
     * unchanged, and no other field of this format shows which columns identify the row.
     */
    private static Optional<Values> unchangedKey(Change change, int column) {
        boolean isKey =
                change.kind() == Change.Kind.UPDATE && change.table().identity().contains(column);
        return isKey ? change.after() : Optional.empty();
    }

    @Override
    public void truncate(Truncation truncation) throws IOException {
        String how = Stream.of(
                        truncation.precedesSnapshot() ? "before_snapshot" : "",
                        truncation.restartsIdentity() ? "restart_identity" : "",
                        truncation.cascades() ? "cascade" : "")
                .filter(word -> !word.isEmpty())
                .collect(Collectors.joining(" "));
        for (TableDefinition table : truncation.tables()) {
            writeOther(nextPrefix(), "truncate", table.schema(), table.name(), null, null, how);
        }
    }

    @Override
    public void ddl(SchemaChange change) throws IOException {
        ByteArrayOutputStream details = new ByteArrayOutputStream();
        try (JsonGenerator json = Json.generator(details)) {
            json.writeStartObject();
            Json.writeDetails(json, change);
            json.writeEndObject();
        }
        writeOther(nextPrefix(), "ddl", null, null, change.command(), "json", details.toString(StandardCharsets.UTF_8));
    }

    @Override
    public void sequence(SequenceState sequence) throws IOException {
        writeOther(
                nonTransactionalPrefix(sequence.position()),
                "sequence",
                sequence.schema(),
                sequence.name(),
                sequence.isCalled() ? "last_value" : "next_value",
                "bigint",
                String.valueOf(sequence.lastValue()));
    }

    @Override
    public void message(LogicalMessage message) throws IOException {
        Optional<String> text = message.text().filter(content -> content.indexOf('\0') < 0);
        writeOther(
                message.transaction().isPresent() ? nextPrefix() : nonTransactionalPrefix(message.position()),
                "message",
                null,
                null,
                message.prefix(),
                text.isPresent() ? "text" : "bytea",
                text.orElseGet(() -> "\\x" + HexFormat.of().formatHex(message.content())));
    }

    @Override
    public void commit(Commit commit) throws IOException {
        snapshotContinues = commit.snapshotContinues();
        if (!snapshotContinues) {
            writeOther(nextPrefix(), "commit", null, null, null, null, null);
        }
        super.commit(commit);
    }

    /**
     * Writes the record for an event that is not a row change.
     *
     * @param rest the fields from {@code op} to {@code new}
     */
    private void writeOther(String start, @Nullable String... rest) throws IOException {
        write(start + fields(rest) + ",,\r\n");
    }

    private String nextPrefix() {
        return position + "," + index++ + "," + xidAndTime;
    }

    private static String nonTransactionalPrefix(WalPosition at) {
        return at + ",,,";
    }

    private static @Nullable String missing(boolean lacksNew, boolean lacksOld) {
        if (lacksNew) {
            return lacksOld ? "both" : "new";
        }
        return lacksOld ? "old" : null;
    }

    /**
     * Returns the values, each with a comma before it. NULL is an empty field without quotes, as in COPY, and every
     * other value is quoted.
     */
    private String fields(@Nullable String... values) {
        StringBuilder line = new StringBuilder();
        for (String value : values) {
            line.append(',');
            if (value != null) {
                line.append(looksLikeFormula(value) ? "\"'" : "\"")
                        .append(value.replace("\"", "\"\""))
                        .append('"');
            }
        }
        return line.toString();
    }

    /**
     * Returns whether a value needs an apostrophe before it, to keep a spreadsheet from evaluating it. A value that
     * begins with an apostrophe gets another, so removing one always restores the value.
     */
    private boolean looksLikeFormula(String value) {
        return forSpreadsheet
                && FORMULA.matcher(value).lookingAt()
                && !NUMBER.matcher(value).matches();
    }
}
