package org.pgtandem.testing;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.pgtandem.output.Change;
import org.pgtandem.output.Commit;
import org.pgtandem.output.LogicalMessage;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.PluginContext;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.output.SequenceState;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.Truncation;
import org.pgtandem.output.Values;
import org.pgtandem.output.WalPosition;

/** A plugin that records its events, and fails the stream if they break the order that plugins are promised. */
public final class Recorder implements OutputPlugin {
    private final List<Object> events = new ArrayList<>();
    private final boolean storesPosition;
    private volatile Consumer<Change> beforeRow = change -> {};
    private volatile Runnable beforeFlush = () -> {};
    private Optional<String> position = Optional.empty();
    private WalPosition lastCommitEnd = new WalPosition(0);
    private int flushedEvents;
    private int starts;
    private boolean inTransaction;

    public Recorder() {
        this(false);
    }

    private Recorder(boolean storesPosition) {
        this.storesPosition = storesPosition;
    }

    /** Returns a recorder that may be started again, and then forgets what came after its last flush. */
    public static Recorder storingItsPosition() {
        return new Recorder(true);
    }

    public void beforeRow(Consumer<Change> action) {
        beforeRow = action;
    }

    public void beforeFlush(Runnable action) {
        beforeFlush = action;
    }

    @Override
    public synchronized Optional<String> start(PluginContext context) {
        starts++;
        inTransaction = false;
        lastCommitEnd = new WalPosition(0);
        if (storesPosition) {
            events.subList(flushedEvents, events.size()).clear();
        }
        return position.filter(unused -> storesPosition);
    }

    @Override
    public synchronized void begin(Transaction transaction) {
        add(transaction, false);
        assertThat(transaction.position()).isGreaterThanOrEqualTo(lastCommitEnd);
        inTransaction = true;
    }

    @Override
    public void row(Change change) {
        beforeRow.accept(change);
        add(change, true);
    }

    @Override
    public void truncate(Truncation truncation) {
        add(truncation, true);
    }

    @Override
    public void ddl(SchemaChange change) {
        add(change, true);
    }

    @Override
    public void sequence(SequenceState sequence) {
        add(sequence, false);
    }

    @Override
    public void message(LogicalMessage message) {
        add(message, message.transaction().isPresent());
    }

    @Override
    public synchronized void commit(Commit commit) {
        add(commit, true);
        lastCommitEnd = commit.end();
        inTransaction = false;
    }

    @Override
    public void flush(String next) {
        beforeFlush.run();
        synchronized (this) {
            assertThat(inTransaction).as("a flush inside a transaction").isFalse();
            position = Optional.of(next);
            flushedEvents = events.size();
        }
    }

    public synchronized int starts() {
        return starts;
    }

    public synchronized <T> List<T> all(Class<T> kind) {
        return events.stream().filter(kind::isInstance).map(kind::cast).toList();
    }

    /** A line for each row, truncation, DDL command and message. */
    public List<String> lines() {
        return all(Object.class).stream()
                .map(Recorder::describe)
                .filter(line -> !line.isEmpty())
                .toList();
    }

    /** Requires that the events since a table was last emptied lead to its rows, with none missing or repeated. */
    public void assertHasRowsOf(Db source, String... tables) {
        for (String table : tables) {
            assertThat(replay(table).values().stream().sorted().toList())
                    .as(table)
                    .isEqualTo(
                            source.sql("TABLE ONLY " + table).lines().sorted().toList());
        }
    }

    /** The first column must be unique. */
    private Map<String, String> replay(String table) {
        List<Change> changes = new ArrayList<>();
        for (Object event : all(Object.class)) {
            if (event instanceof Change change && change.table().name().equals(table)) {
                changes.add(change);
            } else if (event instanceof Truncation truncation
                    && truncation.tables().stream().anyMatch(each -> each.name().equals(table))) {
                changes.clear();
            }
        }
        Map<String, String> rows = new HashMap<>();
        for (Change change : changes) {
            if (change.kind() == Change.Kind.UPDATE || change.kind() == Change.Kind.DELETE) {
                String key = change.before().or(change::after).orElseThrow().text(0);
                assertThat(rows.remove(key)).as("the row of %s", change).isNotNull();
            }
            change.after()
                    .ifPresent(row -> assertThat(rows.put(String.valueOf(row.text(0)), asPsqlPrints(change, row)))
                            .as("a row before %s", change)
                            .isNull());
        }
        return rows;
    }

    private static String asPsqlPrints(Change change, Values row) {
        return IntStream.range(0, change.table().columns().size())
                .mapToObj(column -> Objects.toString(row.text(column), ""))
                .collect(Collectors.joining("|"));
    }

    private synchronized void add(Object event, boolean belongsInTransaction) {
        if (inTransaction != belongsInTransaction) {
            throw new IllegalStateException("out of order: " + event);
        }
        events.add(event);
    }

    private static String describe(Object event) {
        if (event instanceof Change change) {
            return change.kind() + " " + change.table().name()
                    + Stream.concat(change.before().stream(), change.after().stream())
                            .map(row -> " " + describe(change.table(), row))
                            .collect(Collectors.joining());
        }
        if (event instanceof Truncation truncation) {
            return (truncation.precedesSnapshot() ? "DISCARD " : "TRUNCATE ")
                    + truncation.tables().stream().map(TableDefinition::name).collect(Collectors.joining(","));
        }
        if (event instanceof LogicalMessage message) {
            return "MESSAGE " + message.prefix() + " " + message.text().orElse("(binary)");
        }
        return event instanceof SchemaChange change ? change.statement().orElse(change.command()) : "";
    }

    private static String describe(TableDefinition table, Values row) {
        return IntStream.range(0, table.columns().size())
                .filter(column -> row.state(column) != Values.State.NOT_SENT)
                .mapToObj(column -> table.columns().get(column).name() + "="
                        + (row.state(column) == Values.State.PRESENT ? row.text(column) : row.state(column)))
                .collect(Collectors.joining(" ", "(", ")"));
    }
}
