package org.pgtandem.internal.source.decode;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Snapshot;

/**
 * Stores a large transaction that the source streams while it is still in progress. The messages are written to an
 * unlinked temporary file, which vanishes with the process. After a restart the source sends the transaction again from
 * its beginning.
 */
final class Spool implements AutoCloseable {
    private static final int BLOCK_BYTES = 128 * 1024;
    private static final int LARGE_BLOCKS = 128;
    private static final int XIDS_PER_QUERY = 10_000;

    private final int xid;
    private final FileChannel file;
    private final List<Integer> blockLengths = new ArrayList<>();
    private final Frames block = new Frames();
    private boolean complete = true;

    /** The subtransactions that have made changes and are not known to be rolled back. */
    private final XidSet subtransactions = new XidSet();

    /** The tables for which another transaction has received a Relation message since this transaction last did. */
    private final Set<Integer> describedSince = new HashSet<>();

    Spool(int xid) {
        this.xid = xid;
        try {
            file = FileChannel.open(
                    Files.createTempFile("pgtandem", ".spool"),
                    StandardOpenOption.READ,
                    StandardOpenOption.WRITE,
                    StandardOpenOption.DELETE_ON_CLOSE);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    int xid() {
        return xid;
    }

    void append(int subtransaction, Message message) {
        if (subtransaction != xid) {
            subtransactions.add(subtransaction);
        }
        if (message.type() == RelationMessage.TYPE) {
            describedSince.remove(message.intAt(0));
        }
        if (!complete) {
            return;
        }
        block.add(subtransaction, message);
        if (block.size() >= BLOCK_BYTES) {
            writeBlock();
        }
    }

    /**
     * Records that a newer Relation message for a table has arrived. Rolling back a subtransaction releases its locks
     * and lets DDL run, so that subtransaction's Relation message may now be out of date.
     */
    void recordRelationMessage(int table) {
        describedSince.add(table);
    }

    void stopSpoolingIfLarge() {
        complete &= blockLengths.size() < LARGE_BLOCKS;
    }

    void requireComplete() {
        if (!complete) {
            throw Failures.transientFailure(
                    "a large transaction has to be read again, because it could not be applied on the first read");
        }
    }

    void rollBack(int subtransaction) {
        subtransactions.remove(subtransaction);
    }

    /**
     * Asks the source which subtransactions were rolled back, and excludes them from the replay. The stream cannot be
     * relied on for this, because the source announces only the rollbacks of subtransactions that it remembers having
     * sent.
     *
     * @return whether there were any that the source had not announced
     */
    boolean dropRolledBack(Supplier<PgConnection> source) {
        AtomicBoolean found = new AtomicBoolean();
        subtransactions.forEachBatch(XIDS_PER_QUERY, some -> {
            Snapshot now = Snapshot.current(source.get());
            for (long aborted : source.get()
                    .queryLongs(
                            "SELECT xid::text::int8 FROM unnest(?::xid8[]) xid WHERE pg_xact_status(xid) = 'aborted'",
                            some.stream().map(now::toFullXid).toList())) {
                rollBack((int) aborted);
                found.set(true);
            }
        });
        return found.get();
    }

    /** Passes on the messages that were not rolled back. */
    void replay(Consumer<Message> consumer) {
        writeBlock();
        try {
            InputStream input = Channels.newInputStream(file.position(0));
            for (int length : blockLengths) {
                byte[] frames = new byte[length];
                new DataInputStream(input).readFully(frames);
                Frames.read(frames, (subtransaction, message) -> {
                    // Relation messages of rolled-back subtransactions are replayed too, unless they are out of date,
                    // because the source does not send them again after a rollback that it has not announced.
                    if (subtransaction == xid
                            || subtransactions.contains(subtransaction)
                            || (message.type() == RelationMessage.TYPE && !describedSince.contains(message.intAt(0)))) {
                        consumer.accept(message);
                    }
                });
            }
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    @Override
    public void close() {
        try {
            file.close();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private void writeBlock() {
        blockLengths.add(block.size());
        try {
            block.drainTo(Channels.newOutputStream(file));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
