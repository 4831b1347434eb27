package org.pgtandem.internal.stream.format;

import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.util.HexFormat;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.output.Change;
import org.pgtandem.output.Commit;
import org.pgtandem.output.LogicalMessage;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.output.SequenceState;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.Truncation;
import org.pgtandem.output.Values;

/** The format for people, with a line for each event and long values truncated. It may change in any release. */
public final class Text extends CharacterFormat {
    private static final int MAX_VALUE_LENGTH = 80;
    private static final Pattern PLAIN = Pattern.compile("[\\w.:+-]+");
    private static final Pattern PLAIN_NAME = Pattern.compile("[\\p{L}\\p{N}_$]+");
    private static final Pattern INVISIBLE = Pattern.compile("[\\p{Cc}\\p{Cf}\\p{Z}&&[^ ]]");

    private boolean snapshotContinues;

    @Override
    public String name() {
        return "text";
    }

    @Override
    public String fileExtension() {
        return "txt";
    }

    @Override
    public void begin(Transaction transaction) throws IOException {
        if (!snapshotContinues) {
            line(CommitTimes.postgres(transaction.time()) + "  "
                    + (transaction.isSnapshot() ? "existing rows" : "transaction " + transaction.xid()) + " at "
                    + transaction.position());
        }
    }

    @Override
    public void row(Change change) throws IOException {
        TableDefinition table = change.table();
        String values = Stream.concat(change.before().stream(), change.after().stream())
                .map(each -> describe(table, each))
                .collect(joining("  ->  "));
        event(
                change.kind() == Change.Kind.SNAPSHOT ? "ROW" : change.kind().name(),
                name(table.schema(), table.name()) + "  " + values);
    }

    @Override
    public void truncate(Truncation truncation) throws IOException {
        for (TableDefinition table : truncation.tables()) {
            event(truncation.precedesSnapshot() ? "RELOAD" : "TRUNCATE", name(table.schema(), table.name()));
        }
    }

    @Override
    public void ddl(SchemaChange change) throws IOException {
        String statement = change.statement().or(change::script).orElse(change.command());
        String kind = "DDL";
        for (String line : statement.strip().lines().toList()) {
            event(kind, line.replace("\t", "    "));
            kind = "";
        }
    }

    @Override
    public void sequence(SequenceState sequence) throws IOException {
        line("sequence " + name(sequence.schema(), sequence.name())
                + (sequence.isCalled() ? " is at " : " will start at ") + sequence.lastValue());
    }

    @Override
    public void message(LogicalMessage message) throws IOException {
        String content = message.text()
                .map(Text::formatValue)
                .orElseGet(() -> "x" + quoteAndTruncate(HexFormat.of().formatHex(message.content())));
        String description = formatValue(message.prefix()) + "  " + content;
        if (message.transaction().isPresent()) {
            event("MESSAGE", description);
        } else {
            line("message " + description);
        }
    }

    @Override
    public void commit(Commit commit) throws IOException {
        snapshotContinues = commit.snapshotContinues();
        super.commit(commit);
    }

    private static String describe(TableDefinition table, Values values) {
        return IntStream.range(0, table.columns().size())
                .filter(column -> values.state(column) != Values.State.NOT_SENT)
                .mapToObj(column -> name(table.columns().get(column).name()) + "="
                        + (values.isKnown(column) ? formatValue(values.text(column)) : "(unchanged)"))
                .collect(joining(" "));
    }

    private static String formatValue(@Nullable String value) {
        if (value == null) {
            return "NULL";
        }
        boolean isPlain =
                value.length() <= MAX_VALUE_LENGTH && PLAIN.matcher(value).matches() && !value.equals("NULL");
        return isPlain ? value : quoteAndTruncate(value);
    }

    private static String quoteAndTruncate(String value) {
        return value.codePointCount(0, value.length()) > MAX_VALUE_LENGTH
                ? quoted(value.substring(0, value.offsetByCodePoints(0, MAX_VALUE_LENGTH)), "'") + "..."
                : quoted(value, "'");
    }

    private static String name(String... parts) {
        return Stream.of(parts)
                .map(part -> PLAIN_NAME.matcher(part).matches() ? part : quoted(part, "\""))
                .collect(joining("."));
    }

    /** Quotes a text. A backslash is doubled, so that it differs from the escapes that {@link #line} writes. */
    private static String quoted(String text, String quote) {
        return quote + text.replace("\\", "\\\\").replace(quote, quote + quote) + quote;
    }

    private void event(String kind, String rest) throws IOException {
        line("  " + kind + " ".repeat(9 - kind.length()) + rest);
    }

    /**
     * Writes a line with its control and invisible characters escaped, so that users' data can neither control the
     * terminal nor forge a line.
     */
    private void line(String text) throws IOException {
        write(INVISIBLE
                        .matcher(text)
                        .replaceAll(found ->
                                Matcher.quoteReplacement(escape(found.group().codePointAt(0))))
                + "\n");
    }

    private static String escape(int character) {
        return switch (character) {
            case '\n' -> "\\n";
            case '\r' -> "\\r";
            case '\t' -> "\\t";
            default ->
                String.format(Locale.ROOT, Character.isBmpCodePoint(character) ? "\\u%04x" : "\\U%08x", character);
        };
    }
}
