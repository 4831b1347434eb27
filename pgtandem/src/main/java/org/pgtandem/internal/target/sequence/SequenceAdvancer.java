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
 * Moves sequences forward ahead of rows. The lock of its {@link SequenceMirror} guards it.
 *
 * <p>A program or a trigger can fill any column from any sequence, and nothing in the stream says which it used. So all
 * are scanned. One scan serves every transaction that had committed when it began: a whole backlog, or whatever came
 * during the scan before.
 */
final class SequenceAdvancer {
    private static final Logger LOG = LoggerFactory.getLogger(SequenceAdvancer.class);

    /** How many sequences the source scans in the time that it takes to read one by itself. */
    private static final int SINGLE_READ_COST = 10;

    private static final int MOST_READ_SINGLY = 200;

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
     * @param feeders those of the sequences that the rows' columns own or name
     * @return false if it must be called again, because a command that the source has committed is not visible yet
     */
    boolean run(
            Supplier<PgConnection> target,
            Collection<TrackedSequence> sequences,
            List<TrackedSequence> feeders,
            Lsn position) {
        List<TrackedSequence> due = sequences.stream()
                .filter(each -> each.problem == null
                        ? position.isAfter(each.scanned)
                        : each.lockedOnSource || !each.isOutOfReach())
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
        feeders.stream().filter(each -> position.isAfter(each.covers)).forEach(singly::add);
        List<TrackedSequence> read =
                singly.stream().distinct().filter(this::isWorthReading).toList();
        Lists.split(read, SequenceTransfer.AT_ONCE).forEach(some -> transfer.run(target.get(), some, Lsn.ZERO));
        costly = due.size() + SINGLE_READ_COST * read.size() > SequenceScan.IN_ONE_TRANSACTION;
        return true;
    }

    /** Whether the last run gave the source so much work that it must not be repeated at once. */
    boolean wasCostly() {
        return costly;
    }

    /** Call after DDL, whose commit the next scan must wait for. */
    void forgetObstacles() {
        obstacles = SequenceScan.Obstacles.NONE;
    }

    /** Returns the sequences that have to be read singly. */
    private List<TrackedSequence> apply(
            Supplier<PgConnection> target, List<TrackedSequence> due, SequenceReader.Sample sample, Lsn position) {
        List<TrackedSequence> moved = new ArrayList<>();
        List<TrackedSequence> singly = new ArrayList<>();
        List<TrackedSequence> uncalled = new ArrayList<>();
        for (TrackedSequence sequence : due) {
            SequenceValue value = sample.values().get(sequence.sourceOid);
            if (isUnscannable(sequence)) {
                // Its holder may commit at any moment, so this reading must not serve later rows.
                singly.add(sequence);
                sequence.scanned = position;
                continue;
            }
            sequence.scanned = sample.at();
            sequence.justScanned = true;
            if (value == null) {
                if (!sequence.isSettled() || sequence.mayDifferFrom(null, false)) {
                    singly.add(sequence);
                } else if (!sequence.owned) {
                    uncalled.add(sequence);
                }
            } else if (sequence.isSettled() && value.equals(sequence.onTarget)) {
                sequence.covers = sample.at();
            } else {
                moved.add(sequence);
            }
        }
        Lists.split(moved, SequenceTransfer.AT_ONCE).forEach(some -> transfer.set(target.get(), some, sample));
        // They have not been drawn from, but setval may have moved them.
        if (uncalled.size() <= MOST_READ_SINGLY) {
            singly.addAll(uncalled);
        }
        return singly;
    }

    /** Empty if it fails for another reason than a lock or a dropped sequence. Reading them singly then finds which. */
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

    /** A lock on the source, however long it has lasted, may have ended with the commit of these very rows. */
    private boolean isWorthReading(TrackedSequence sequence) {
        return !sequence.isOutOfReach()
                || (sequence.lockedOnSource && !obstacles.oids().contains(sequence.sourceOid));
    }

    private boolean isUnscannable(TrackedSequence sequence) {
        return (sequence.problem != null && !sequence.problem.passing())
                || obstacles.oids().contains(sequence.sourceOid);
    }
}
