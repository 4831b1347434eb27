package org.pgtandem.internal.target.sequence;

import static java.util.Objects.requireNonNull;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.SequenceReader;
import org.pgtandem.internal.pg.catalog.SequenceValue;
import org.pgtandem.internal.source.Marker;
import org.pgtandem.internal.target.store.RelationStore;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Lists;

/**
 * Reads sequences on the source and sets them on the target. A sequence that fails gets a {@link SequenceProblem}, and
 * does not stop the others.
 */
final class SequenceTransfer {
    /**
     * How many sequences one statement should read. Each read takes a lock, and a server has room for only some
     * thousands.
     */
    static final int BATCH_SIZE = 200;

    private static final String BOUNDS =
            "SELECT seqrelid, seqincrement > 0, seqmin, seqmax FROM pg_sequence WHERE seqrelid = ANY (?::oid[])";

    /**
     * Sets sequences, with two exceptions. A forward move is skipped if another subscription from the same source has
     * moved the sequence further since we read it. A backward move is skipped if only tables outside this subscription
     * use the sequence on the target, since those may be taking writes there.
     */
    private static final String SET = """
            SELECT setval(sequence, last, called) FROM unnest(?::oid[], ?::int8[], ?::bool[], ?::int[]) AS moved (sequence, last, called, forward)
            WHERE CASE WHEN forward = 0 THEN NOT %s ELSE sign(last::numeric - pg_sequence_last_value(sequence)) = forward END IS NOT FALSE
            """.formatted(RelationStore.usedOnlyByOtherTablesSql("sequence"));

    private final String id;
    private final Supplier<PgConnection> source;
    private final SequenceReader sourceReader = new SequenceReader();
    private final SequenceReader targetReader = new SequenceReader();

    /**
     * Creates a transfer for one subscription.
     *
     * @param source a connection that only the mirror uses, with a very short lock timeout
     */
    SequenceTransfer(String id, Supplier<PgConnection> source) {
        this.id = id;
        this.source = source;
    }

    /**
     * Reads the sequences on the source, and sets those that differ on the target.
     *
     * @param applied the position up to which the stream is applied; zero to move no sequence backwards
     */
    void run(PgConnection target, List<TrackedSequence> sequences, Lsn applied) {
        // Sequences that have failed before go one at a time, so that they do not make the statement for the others
        // fail again.
        List<TrackedSequence> failedBefore =
                sequences.stream().filter(each -> each.problem != null).toList();
        Function<List<Long>, SequenceReader.Sample> reading = oids -> sourceReader.read(source.get(), oids);
        attempt(target, sequences.stream().filter(each -> each.problem == null).toList(), reading, applied, true);
        failedBefore.forEach(each -> attempt(target, List.of(each), reading, applied, true));
    }

    /** Moves sequences forward to values that have just been read. */
    void set(PgConnection target, List<TrackedSequence> sequences, SequenceReader.Sample sample) {
        attempt(target, sequences, oids -> sample, Lsn.ZERO, true);
    }

    /**
     * Returns the sequences that may have moved, judging by a cheap query of their last values.
     *
     * @param thorough whether to include those for which that query cannot tell: they have handed out no value, but may
     *     have been set
     */
    List<TrackedSequence> possiblyChanged(List<TrackedSequence> sequences, boolean thorough) {
        List<Long> inSync = sequences.stream()
                .filter(TrackedSequence::isInSync)
                .map(each -> each.sourceOid)
                .toList();
        try {
            Map<Long, Long> lastValues =
                    inSync.isEmpty() ? Map.of() : SequenceReader.readLastValues(source.get(), inSync);
            return sequences.stream()
                    .filter(each -> !each.isInSync() || each.mayDifferFrom(lastValues.get(each.sourceOid), thorough))
                    .toList();
        } catch (DatabaseException failure) {
            // The full reading finds out which sequence caused this, or fails in the same way.
            return sequences;
        }
    }

    private void attempt(
            PgConnection target,
            List<TrackedSequence> sequences,
            Function<List<Long>, SequenceReader.Sample> reading,
            Lsn applied,
            boolean namesMayBeStale) {
        if (sequences.isEmpty()) {
            return;
        }
        try {
            transfer(target, sequences, reading, applied);
        } catch (DatabaseException failure) {
            if (failure.isConnectionLost()) {
                throw failure;
            }
            if (namesMayBeStale) {
                sourceReader.forgetNames(
                        sequences.stream().map(each -> each.sourceOid).toList());
                targetReader.forgetNames(
                        sequences.stream().map(each -> each.targetOid).toList());
                attempt(target, sequences, reading, applied, false);
            } else if (sequences.size() > 1) {
                Lists.split(sequences, (sequences.size() + 1) / 2)
                        .forEach(half -> attempt(target, half, reading, applied, false));
            } else {
                TrackedSequence failed = sequences.get(0);
                failed.failures++;
                boolean onSource = failure.side() == Side.SOURCE;
                failed.lockedOnSource = onSource && failure.hasState(DatabaseException.LOCK_NOT_AVAILABLE);
                failed.problem = SequenceProblem.of(
                        onSource ? sourceReader.nameOf(failed.sourceOid) : targetName(target, failed),
                        onSource ? "read" : "set",
                        failure);
            }
        }
    }

    private void transfer(
            PgConnection target,
            List<TrackedSequence> sequences,
            Function<List<Long>, SequenceReader.Sample> reading,
            Lsn applied) {
        readTarget(
                target,
                sequences.stream()
                        .filter(each -> each.onTarget == null || each.problem != null)
                        .toList());
        SequenceReader.Sample sample =
                reading.apply(sequences.stream().map(each -> each.sourceOid).toList());
        // The sample's own LSN was read before its values, and may precede an asynchronous commit, so a marker is
        // needed. A subscription without rows has nothing to wait for, and uses the sample's LSN.
        Supplier<Lsn> afterSample =
                applied.equals(Lsn.GREATEST) ? sample::lsn : new Lazy<>(() -> Marker.write(source.get()));
        Map<TrackedSequence, SequenceValue> moved = new LinkedHashMap<>();
        for (TrackedSequence sequence : sequences) {
            SequenceValue value = sample.values().get(sequence.sourceOid);
            sequence.problem = null;
            sequence.lockedOnSource = false;
            if (value != null && sequence.onTarget != null) {
                sequence.problem = sequence.isWithinBounds(value) ? null : outOfBounds(sequence);
                sequence.nextTargetValue(value, afterSample, applied).ifPresent(next -> moved.put(sequence, next));
            }
        }
        write(target, moved);
        for (TrackedSequence sequence : sequences) {
            sequence.advancedUpTo = sample.lsn();
            sequence.failures = 0;
        }
    }

    private void readTarget(PgConnection target, List<TrackedSequence> sequences) {
        if (!sequences.isEmpty()) {
            target.runAndRollBack(() -> {
                Map<Long, List<TrackedSequence>> byOid =
                        sequences.stream().collect(Collectors.groupingBy(each -> each.targetOid));
                Map<Long, SequenceValue> values =
                        targetReader.read(target, List.copyOf(byOid.keySet())).values();
                target.query(
                        BOUNDS,
                        row -> {
                            requireNonNull(byOid.get(row.number(1))).forEach(sequence -> sequence.setBounds(row));
                            return true;
                        },
                        byOid.keySet());
                sequences.forEach(sequence -> sequence.onTarget = values.get(sequence.targetOid));
            });
        }
    }

    private void write(PgConnection target, Map<TrackedSequence, SequenceValue> moved) {
        if (moved.isEmpty()) {
            return;
        }
        List<Integer> forward = moved.entrySet().stream()
                .map(move -> move.getKey().forwardStepTo(move.getValue()))
                .toList();
        // Forget the cached values first. setval is not transactional, so a statement that fails halfway has still set
        // some sequences.
        moved.keySet().forEach(sequence -> sequence.onTarget = null);
        target.runAndRollBack(() -> target.queryLongs(
                SET,
                moved.keySet().stream().map(sequence -> sequence.targetOid).toList(),
                moved.values().stream().map(SequenceValue::last).toList(),
                moved.values().stream().map(SequenceValue::called).toList(),
                forward,
                id));
        moved.forEach((sequence, value) -> sequence.onTarget = value);
    }

    private SequenceProblem outOfBounds(TrackedSequence sequence) {
        return new SequenceProblem(
                "sequence " + sourceReader.nameOf(sequence.sourceOid)
                        + " has a value on the source that is outside its bounds on the target",
                false);
    }

    private static String targetName(PgConnection target, TrackedSequence sequence) {
        return target.queryString("SELECT ?::oid::regclass::text", sequence.targetOid);
    }
}
