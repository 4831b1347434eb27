package org.pgtandem.internal.stream.format;

import static java.util.Objects.requireNonNull;
import static org.pgtandem.internal.stream.format.JsonFragment.fragment;
import static org.pgtandem.internal.stream.format.JsonFragment.quoted;
import static org.pgtandem.internal.stream.format.Wal2JsonSpacing.ENTRY;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.stream.format.Wal2JsonFrame.Action;
import org.pgtandem.output.Change;
import org.pgtandem.output.Commit;
import org.pgtandem.output.LogicalMessage;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.PluginContext;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.Truncation;

/** Writes the output of the wal2json plugin, in its format versions 1 and 2. */
public final class Wal2Json implements OutputPlugin {
    private record State(Wal2JsonOptions options, Wal2JsonFrame frame, PerTableCache<Table> tables) {}

    /** @param name the JSON fields with the table's schema and name */
    private record Table(boolean selected, JsonFragment name, Wal2JsonTable columns) {}

    private final SpillBuffer buffer = new SpillBuffer();
    private @Nullable State state;

    @Override
    public String name() {
        return "wal2json";
    }

    @Override
    public String fileExtension() {
        return "json";
    }

    @Override
    public Set<String> optionNames() {
        return Wal2JsonOptions.NAMES;
    }

    @Override
    public Optional<String> start(PluginContext context) throws IOException {
        Wal2JsonOptions options = Wal2JsonOptions.of(new FormatOptions(context));
        state = new State(
                options,
                new Wal2JsonFrame(options, context, buffer),
                new PerTableCache<>(table -> describe(options, table)));
        return Optional.empty();
    }

    @Override
    public void begin(Transaction transaction) throws IOException {
        state().frame().begin(transaction);
    }

    @Override
    public void row(Change change) throws IOException {
        Action action = switch (change.kind()) {
            case SNAPSHOT, INSERT -> Action.INSERT;
            case UPDATE -> Action.UPDATE;
            case DELETE -> Action.DELETE;
        };
        Table table = state().tables().of(change.table());
        if (isWanted(table, action)) {
            state().frame().endSnapshotRecordIfFull(change.transaction());
            JsonOutput json = state().frame().beginEntry(action, change.position());
            json.add(table.name());
            table.columns().write(json, change);
            state().frame().endEntry();
        }
    }

    @Override
    public void truncate(Truncation truncation) throws IOException {
        Wal2JsonFrame frame = state().frame();
        for (TableDefinition definition : truncation.tables()) {
            Table table = state().tables().of(definition);
            if (isWanted(table, Action.TRUNCATE)) {
                frame.beginEntry(Action.TRUNCATE, truncation.position()).add(table.name());
                if (truncation.cascades()) {
                    frame.addField("cascade", "true");
                }
                if (truncation.restartsIdentity()) {
                    frame.addField("restart_identity", "true");
                }
                frame.endEntry();
            }
        }
    }

    @Override
    public void message(LogicalMessage message) throws IOException {
        if (!state().options().selectsMessage(message.prefix())) {
            return;
        }
        Wal2JsonFrame frame = state().frame();
        boolean transactional = message.transaction().isPresent();
        frame.beginEntry(Action.MESSAGE, message.position());
        frame.addField("transactional", Boolean.toString(transactional));
        frame.addField("prefix", quoted(message.prefix()));
        frame.addField("content", quoted(new String(message.content(), StandardCharsets.UTF_8)));
        if (message.text().isEmpty()) {
            frame.addField("content_base64", quoted(Base64.getEncoder().encodeToString(message.content())));
        }
        frame.endEntry();
        if (!transactional) {
            frame.writeNonTransactional();
        }
    }

    @Override
    public void commit(Commit commit) throws IOException {
        state().frame().commit(commit);
    }

    @Override
    public void close() throws IOException {
        buffer.close();
    }

    private boolean isWanted(Table table, Action action) {
        return table.selected() && state().options().actions().contains(action.word());
    }

    private static Table describe(Wal2JsonOptions options, TableDefinition table) {
        Wal2JsonSpacing spacing = new Wal2JsonSpacing(options.pretty());
        return new Table(
                options.selects(table),
                fragment((options.schemas() ? spacing.next("schema", ENTRY) + quoted(table.schema()) : "")
                        + spacing.next("table", ENTRY)
                        + quoted(table.name())),
                options.version() == 1 ? new Wal2JsonArrays(options, table) : new Wal2JsonObjects(options, table));
    }

    private State state() {
        return requireNonNull(state);
    }
}
