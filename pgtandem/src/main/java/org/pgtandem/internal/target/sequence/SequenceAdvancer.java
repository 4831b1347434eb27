package org.pgtandem.internal.target.sequence;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.SequenceReader;
import org.pgtandem.internal.pg.catalog.SequenceValue;
import org.pgtandem.internal.util.Lists;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Advances the target's sequences before rows are committed. Any thread may call it while holding the lock of its
 * {@link SequenceMirror}.
 *
 * <p>An application or a trigger can fill any column from any sequence, and the stream does not say which sequence was
 * used. So all sequences are scanned. One scan serves every transaction that had committed when the scan began, which
 * may be a whole backlog, or everything that arrived during the previous scan.
 */
final class SequenceAdvancer {
    private static final Logger LOG = LoggerFactory.getLogger(SequenceAdvancer.class);

    /** How many sequences the source scans in the time that it takes to SELECT from one. */
    private static final int SINGLE_READ_COST = 10;

    private static final int MAX_SINGLE_READS = 200;

    private final Supplier<PgConnection> source;
    private final SequenceTransfer transfer;
    private final SequenceScan scan = new SequenceScan();
    private SequenceScan.Obstacles obstacles = SequenceScan.Obstacles.NONE;
    private boolean costly;

    SequenceAdvancer(Supplier<PgConnection> source, SequenceTransfer transfer) {
        this.source = source;
        this.transfer = transfer;
    }

    /**
     * Advances the sequences past the values that the source had handed out by a position.
     *
     * @param columnSequences those of the sequences that the rows' columns own or name in their defaults
     * @return false if the call must be repeated, because the source may have committed a command on a sequence that is
     *     not visible yet
     */
    boolean run(
            Supplier<PgConnection> target,
            Collection<TrackedSequence> sequences,
            List<TrackedSequence> columnSequences,
            Lsn position) {
        List<TrackedSequence> due = sequences.stream()
                .filter(each -> each.problem == null
                        ? position.isAfter(each.scannedUpTo)
                        : each.lockedOnSource || !each.keepsFailing())
                .toList();
        List<TrackedSequence> singly = new ArrayList<>();
        costly = false;
        if (!due.isEmpty()) {
            boolean waited = obstacles.committing();
            Optional<SequenceReader.Sample> sample = scanAroundObstacles(due);
            if (obstacles.committing()) {
                if (!waited) {
                    LOG.info(
                            "rows wait for a transaction that has locked a sequence, and may be waiting for a synchronous standby");
                }
                return false;
            }
            sample.ifPresentOrElse(
                    found -> singly.addAll(apply(target, due, found, position)), () -> singly.addAll(due));
        }
        columnSequences.stream()
                .filter(each -> position.isAfter(each.advancedUpTo))
                .forEach(singly::add);
        List<TrackedSequence> read =
                singly.stream().distinct().filter(this::isWorthReading).toList();
        Lists.split(read, SequenceTransfer.BATCH_SIZE).forEach(batch -> transfer.run(target.get(), batch, Lsn.ZERO));
        costly = due.size() + SINGLE_READ_COST * read.size() > SequenceScan.IN_ONE_TRANSACTION;
        return true;
    }

    /** Returns whether the last run gave the source so much work that the next one should wait. */
    boolean wasCostly() {
        return costly;
    }

    /** Forgets which sequences were locked or missing. Call after DDL, since the next scan must wait for its commit. */
    void forgetObstacles() {
        obstacles = SequenceScan.Obstacles.NONE;
    }

    /**
     * Sets the target's sequences that a scan has found changed. Returns the sequences that must be read individually.
     */
    private List<TrackedSequence> apply(
            Supplier<PgConnection> target, List<TrackedSequence> due, SequenceReader.Sample sample, Lsn position) {
        List<TrackedSequence> moved = new ArrayList<>();
        List<TrackedSequence> singly = new ArrayList<>();
        List<TrackedSequence> uncalled = new ArrayList<>();
        for (TrackedSequence sequence : due) {
            SequenceValue value = sample.values().get(sequence.sourceOid);
            if (isUnscannable(sequence)) {
                // The lock's holder may commit at any moment, so this reading must not be reused for later rows.
                singly.add(sequence);
                sequence.scannedUpTo = position;
                continue;
            }
            sequence.scannedUpTo = sample.lsn();
            sequence.justScanned = true;
            if (value == null) {
                if (!sequence.isInSync() || sequence.mayDifferFrom(null, false)) {
                    singly.add(sequence);
                } else if (!sequence.owned) {
                    uncalled.add(sequence);
                }
            } else if (sequence.isInSync() && value.equals(sequence.onTarget)) {
                sequence.advancedUpTo = sample.lsn();
            } else {
                moved.add(sequence);
            }
        }
        Lists.split(moved, SequenceTransfer.BATCH_SIZE).forEach(batch -> transfer.set(target.get(), batch, sample));
        // These have handed out no value, but setval may have moved them.
        if (uncalled.size() <= MAX_SINGLE_READS) {
            singly.addAll(uncalled);
        }
        return singly;
    }

    /**
     * Scans the sequences that are neither locked nor dropped. Returns empty if a lock's holder may have committed, or
     * if the scan fails for another reason, in which case reading the sequences individually finds the cause.
     */
    private Optional<SequenceReader.Sample> scanAroundObstacles(List<TrackedSequence> due) {
        Optional<SequenceReader.Sample> sample = obstacles.oids().isEmpty() ? tryScan(due) : Optional.empty();
        if (sample.isPresent()) {
            return sample;
        }
        obstacles = SequenceScan.obstacles(
                source.get(), due.stream().map(each -> each.sourceOid).toList());
        return obstacles.committing() ? Optional.empty() : tryScan(due);
    }

    private Optional<SequenceReader.Sample> tryScan(List<TrackedSequence> due) {
        List<Long> oids = due.stream()
                .filter(each -> !isUnscannable(each))
                .map(each -> each.sourceOid)
                .toList();
        try {
            return Optional.of(
                    oids.isEmpty() ? new SequenceReader.Sample(Lsn.ZERO, Map.of()) : scan.read(source.get(), oids));
        } catch (DatabaseException failure) {
            if (failure.isConnectionLost()) {
                throw failure;
            }
            return Optional.empty();
        }
    }

    /**
     * Returns whether to try reading a sequence. One that keeps failing is skipped, unless the cause was a lock on the
     * source that may be gone: however long that lock lasted, the commit of these very rows may have released it.
     */
    private boolean isWorthReading(TrackedSequence sequence) {
        return !sequence.keepsFailing()
                || (sequence.lockedOnSource && !obstacles.oids().contains(sequence.sourceOid));
    }

    private boolean isUnscannable(TrackedSequence sequence) {
        return (sequence.problem != null && !sequence.problem.isTransient())
                || obstacles.oids().contains(sequence.sourceOid);
    }
}
