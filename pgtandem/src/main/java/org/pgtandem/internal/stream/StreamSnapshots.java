package org.pgtandem.internal.stream;

import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.LivePublisher;
import org.pgtandem.internal.source.Slot;
import org.pgtandem.internal.source.decode.SlotReader;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes a snapshot for the tables whose rows must be sent. The snapshot comes from a temporary slot, which gives its
 * exact position in the stream, so no change has to be buffered or filtered.
 *
 * <p>The stream must not pass that position before it is known, so delivery stops while the slot is created. Creating a
 * slot waits for every open transaction. To keep that stop short, this class first lets the transactions that are open
 * now end, and then creates the slot with a timeout and retries later. Neither is needed while no table is being
 * delivered yet.
 */
final class StreamSnapshots {
    private static final Logger LOG = LoggerFactory.getLogger(StreamSnapshots.class);
    private static final int MAX_LOCK_TIMEOUT_SECONDS = 64;

    /**
     * A snapshot, and its position in the stream.
     *
     * @param reader a connection that has imported the snapshot
     */
    record ImportedSnapshot(Lsn position, PgConnection reader) {}

    private final Scope scope;
    private final ControlConnection control;
    private final TableHistory history;
    private int lockTimeoutSeconds = 1;
    private Optional<String> awaitedXid = Optional.empty();

    StreamSnapshots(Scope scope, ControlConnection control, TableHistory history) {
        this.scope = scope;
        this.control = control;
        this.history = history;
    }

    /** Publishes the tables that need a snapshot, and takes one. Returns empty if the caller should try again later. */
    Optional<ImportedSnapshot> take(Lsn position) {
        history.needingSnapshot().stream()
                .filter(table -> table.membership() == 0)
                .forEach(table -> publish(table, position.next()));
        boolean delivering = history.all().stream().anyMatch(table -> table.state() != StreamTable.State.AWAITED);
        if (delivering && !haveOldTransactionsEnded()) {
            return Optional.empty();
        }
        String id = control.stream().id();
        try (PgConnection replication =
                SlotReader.connectForCommands(scope, control.endpoint(), CommandContext.snapshotSessionName(id))) {
            replication.execute("SET lock_timeout = '" + (delivering ? lockTimeoutSeconds : 0) + "s'");
            Slot.Created created = Slot.createTemporary(
                    replication,
                    control.stream().objectName() + "_" + replication.driver().getBackendPID());
            PgConnection reader = scope.open(control.endpoint(), CommandContext.snapshotSessionName(id));
            try {
                created.importInto(reader);
            } catch (RuntimeException failure) {
                reader.close();
                throw failure;
            }
            lockTimeoutSeconds = 1;
            return Optional.of(new ImportedSnapshot(created.consistentPoint(), reader));
        } catch (DatabaseException failure) {
            if (!failure.isTransientOrDiskFull()) {
                throw failure;
            }
            LOG.info("a snapshot has to wait: {}", failure.explanation());
            lockTimeoutSeconds = Math.min(MAX_LOCK_TIMEOUT_SECONDS, 2 * lockTimeoutSeconds);
            return Optional.empty();
        }
    }

    private boolean haveOldTransactionsEnded() {
        String xid = awaitedXid.orElseGet(
                () -> control.query(source -> source.queryString("SELECT pg_current_xact_id()::text")));
        boolean ended = control.query(
                source -> source.queryBoolean("SELECT pg_snapshot_xmin(pg_current_snapshot()) > ?::xid8", xid));
        if (!ended && awaitedXid.isEmpty()) {
            LOG.info("a snapshot waits for the transactions that are open on the source");
        }
        awaitedXid = ended ? Optional.empty() : Optional.of(xid);
        return ended;
    }

    private void publish(StreamTable known, Lsn since) {
        Optional<Long> membership = control.query(source -> Tables.read(source, known.oid())
                .filter(table -> !table.unlogged())
                .flatMap(table -> new LivePublisher(source, control.stream()).tryPublishUnderLock(table)));
        membership.ifPresent(entry -> history.save(List.of(known.with(since, known.state(), entry))));
    }
}
