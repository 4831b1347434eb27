package org.pgtandem.internal.stream;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.output.Change;
import org.pgtandem.output.Commit;
import org.pgtandem.output.LogicalMessage;
import org.pgtandem.output.MoneyFormat;
import org.pgtandem.output.ObjectChange;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.output.SchemaDescription;
import org.pgtandem.output.SequenceState;
import org.pgtandem.output.TableChange;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.Truncation;
import org.pgtandem.output.Values;
import org.pgtandem.output.WalPosition;

/**
 * The event objects that plugins receive. The frequent ones implement {@link PluginInvoker.Call} themselves, which
 * saves allocating a lambda for each event.
 */
final class Events {
    private Events() {}

    static WalPosition position(Lsn lsn) {
        return new WalPosition(lsn.value());
    }

    record BeginEvent(long xid, WalPosition position, Instant time, boolean isSnapshot)
            implements Transaction, PluginInvoker.Call {
        @Override
        public void invoke(OutputPlugin plugin) throws IOException {
            plugin.begin(this);
        }
    }

    record CommitEvent(Transaction transaction, WalPosition end, boolean snapshotContinues, boolean tablesRemain)
            implements Commit, PluginInvoker.Call {
        @Override
        public void invoke(OutputPlugin plugin) throws IOException {
            plugin.commit(this);
        }
    }

    record RowEvent(
            Change.Kind kind,
            Transaction transaction,
            WalPosition position,
            TableDefinition table,
            Optional<Values> before,
            Optional<Values> after,
            boolean isSuperseded)
            implements Change, PluginInvoker.Call {
        @Override
        public void invoke(OutputPlugin plugin) throws IOException {
            plugin.row(this);
        }
    }

    record TruncateEvent(
            Transaction transaction,
            WalPosition position,
            List<TableDefinition> tables,
            boolean cascades,
            boolean restartsIdentity)
            implements Truncation {}

    record DdlEvent(
            Transaction transaction,
            String command,
            Optional<String> statement,
            Optional<String> script,
            int sourceVersion,
            String role,
            Map<String, String> settings,
            List<String> relations,
            Map<String, Map<String, String>> filledValues,
            Optional<MoneyFormat> moneyFormat,
            List<String> superseded,
            List<TableChange> tables,
            List<ObjectChange> objects,
            Supplier<List<String>> modelSource)
            implements SchemaChange {
        @Override
        public List<String> model() {
            return modelSource.get();
        }
    }

    record SchemaEvent(WalPosition position, boolean isFirst, boolean isLast, List<String> model)
            implements SchemaDescription, PluginInvoker.Call {
        @Override
        public void invoke(OutputPlugin plugin) throws IOException {
            plugin.schema(this);
        }
    }

    record SequenceEvent(String schema, String name, long lastValue, boolean isCalled, WalPosition position)
            implements SequenceState {}

    record MessageEvent(Optional<Transaction> transaction, WalPosition position, String prefix, ByteBuffer bytes)
            implements LogicalMessage {
        @Override
        public byte[] content() {
            byte[] content = new byte[bytes.remaining()];
            bytes.duplicate().get(content);
            return content;
        }

        @Override
        public Optional<String> text() {
            try {
                return Optional.of(StandardCharsets.UTF_8
                        .newDecoder()
                        .decode(bytes.duplicate())
                        .toString());
            } catch (CharacterCodingException binary) {
                return Optional.empty();
            }
        }
    }
}
