package org.pgtandem.internal.subscription.verify;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.SequenceReader;
import org.pgtandem.internal.pg.catalog.SequenceValue;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.target.sequence.SequenceSetManager;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.Difference;

/**
 * Compares the values of sequences.
 *
 * <p>No snapshot covers a sequence, and {@code run} copies the values periodically, so the target lags. A target's
 * value is therefore right if it lies among the values that the source had during the comparison. It is wrong only once
 * {@code run} has had time to update it.
 */
final class SequenceCheck {
    /** How many sequences are read at once. Each read takes a lock, and a server has room for only some thousands. */
    private static final int BATCH_SIZE = 200;

    /**
     * The extra time that {@code run} is given. A sequence that was set to a lower value is copied only after the rows
     * have caught up, a round or two later.
     */
    private static final Duration GRACE = Duration.ofMillis(1500);

    private static final Duration TIMEOUT = Duration.ofSeconds(30);
    private static final long POLL_MILLIS = 100;

    /** The values that the source's sequence has been seen to hold, and the target's latest value. */
    private static final class ObservedSequence {
        final long sourceOid;
        final long targetOid;
        final TableName name;
        final List<SequenceValue> onSource = new ArrayList<>();

        @Nullable
        SequenceValue onTarget;

        ObservedSequence(long sourceOid, long targetOid, TableName name) {
            this.sourceOid = sourceOid;
            this.targetOid = targetOid;
            this.name = name;
        }

        /**
         * Returns whether the target's value is outside the range seen on the source. A sequence that either side has
         * dropped is left to the schema comparison.
         */
        boolean isWrong() {
            SequenceValue value = onTarget;
            return value != null
                    && !onSource.isEmpty()
                    && !onSource.contains(value)
                    && (onSource.stream().allMatch(seen -> seen.last() >= value.last())
                            || onSource.stream().allMatch(seen -> seen.last() <= value.last()));
        }

        Difference difference() {
            return new Difference(
                    Difference.Kind.CHANGED,
                    name.toString(),
                    describe(onSource.get(onSource.size() - 1)) + " on the source, "
                            + describe(requireNonNull(onTarget)) + " on the target");
        }

        private static String describe(SequenceValue value) {
            return value.last() + (value.called() ? "" : " (not yet drawn)");
        }
    }

    private final VerifyContext verify;
    private final Optional<NotApplyingReason> notApplying;
    private final Map<Long, TableName> untracked;
    private final Verdict verdict;

    /**
     * Prepares the comparison.
     *
     * @param untracked the sequences that the inventory expects and that {@code run} does not track yet, by source OID
     */
    SequenceCheck(
            VerifyContext verify,
            Optional<NotApplyingReason> notApplying,
            Map<Long, TableName> untracked,
            Verdict verdict) {
        this.untracked = untracked;
        this.verify = verify;
        this.notApplying = notApplying;
        this.verdict = verdict;
    }

    void run(BothSides<PgConnection> sides) {
        long began = System.nanoTime();
        List<TableName> missing = awaitMissing(sides, began);
        // The untracked sequences are read first. One that {@code run} starts to track meanwhile is then found twice,
        // and not missed.
        Map<Long, ObservedSequence> bySource = new LinkedHashMap<>();
        Stream.concat(untrackedSequences(sides).stream(), trackedSequences(sides.target()).stream())
                .forEach(sequence -> bySource.put(sequence.sourceOid, sequence));
        List<ObservedSequence> all = List.copyOf(bySource.values());
        List<ObservedSequence> wrong = stillWrong(sides, all);
        for (boolean last = notApplying.isPresent(); !wrong.isEmpty() && !last; wrong = stillWrong(sides, wrong)) {
            Waits.sleep(POLL_MILLIS);
            last = hasWaitedLongEnough(sides.target(), began);
        }
        DifferenceCollector differences =
                new DifferenceCollector(verify.options().maxKeys());
        differences.countCompared(all.size() + missing.size());
        missing.forEach(name -> differences.add(new Difference(Difference.Kind.MISSING, name.toString(), "")));
        wrong.forEach(sequence -> differences.add(sequence.difference()));
        notApplying
                .filter(why -> why.cause() != NotApplyingReason.Cause.CUT_OVER)
                .ifPresentOrElse(
                        why -> verdict.decide(
                                differences,
                                Comparison.Outcome.BEHIND,
                                "They are not being followed, since " + why + "."),
                        () -> verdict.decide(differences, Comparison.Outcome.DIFFERENT, ""));
    }

    /**
     * Returns the sequences that the target still lacks after {@code run} has had time to create them. This is only for
     * a subscription of only sequences, whose schema is not compared.
     */
    private List<TableName> awaitMissing(BothSides<PgConnection> sides, long began) {
        if (!verify.settings().onlySequences()) {
            return List.of();
        }
        List<TableName> missing = new ArrayList<>(sequenceSetManager(sides).missingOnTarget());
        for (boolean last = notApplying.isPresent();
                !missing.isEmpty() && !last;
                missing.retainAll(sequenceSetManager(sides).missingOnTarget())) {
            Waits.sleep(POLL_MILLIS);
            last = hasWaitedLongEnough(sides.target(), began);
        }
        return missing;
    }

    private List<ObservedSequence> trackedSequences(PgConnection target) {
        return target.query(
                "SELECT source_oid, c.oid, nspname, relname FROM pgtandem.relations JOIN pg_class c ON c.oid = target JOIN pg_namespace n ON n.oid = relnamespace WHERE subscription = ? AND relkind = 'S'",
                row -> new ObservedSequence(row.number(1), row.number(2), new TableName(row.text(3), row.text(4))),
                verify.id());
    }

    /**
     * Returns the sequences that both sides have and that {@code run} does not track yet. A subscription of only
     * sequences takes no inventory, so they are looked up here.
     */
    private List<ObservedSequence> untrackedSequences(BothSides<PgConnection> sides) {
        Map<Long, TableName> names = verify.settings().onlySequences()
                ? sequenceSetManager(sides).unlisted().stream().collect(Collectors.toMap(Relation::oid, Relation::name))
                : untracked;
        return names.entrySet().stream()
                .flatMap(sequence -> sides
                        .target()
                        .queryLongs(
                                "SELECT seqrelid FROM pg_sequence WHERE seqrelid = to_regclass(?)",
                                Mapping.of(verify.context())
                                        .targetName(sequence.getValue())
                                        .sql())
                        .stream()
                        .map(oid -> new ObservedSequence(sequence.getKey(), oid, sequence.getValue())))
                .toList();
    }

    private SequenceSetManager sequenceSetManager(BothSides<PgConnection> sides) {
        return new SequenceSetManager(
                sides.source(),
                sides.target(),
                verify.subscription(),
                Mapping.of(verify.context()),
                new Relations(sides.source()));
    }

    private boolean hasWaitedLongEnough(PgConnection target, long began) {
        Duration waited = Duration.ofNanos(System.nanoTime() - began);
        return waited.compareTo(TIMEOUT) > 0
                || verify.state()
                        .withConnection(target)
                        .sequenceRounds()
                        .last()
                        .filter(round -> round.age().plus(GRACE).compareTo(waited) < 0)
                        .isPresent();
    }

    private static List<ObservedSequence> stillWrong(BothSides<PgConnection> sides, List<ObservedSequence> sequences) {
        for (List<ObservedSequence> batch : Lists.split(sequences, BATCH_SIZE)) {
            readSource(sides.source(), batch);
            Map<Long, SequenceValue> values = new SequenceReader()
                    .read(
                            sides.target(),
                            batch.stream().map(each -> each.targetOid).toList())
                    .values();
            batch.forEach(each -> each.onTarget = values.get(each.targetOid));
            readSource(
                    sides.source(),
                    batch.stream().filter(ObservedSequence::isWrong).toList());
        }
        return sequences.stream().filter(ObservedSequence::isWrong).toList();
    }

    private static void readSource(PgConnection source, List<ObservedSequence> sequences) {
        Map<Long, SequenceValue> values = new SequenceReader()
                .read(source, sequences.stream().map(each -> each.sourceOid).toList())
                .values();
        for (ObservedSequence each : sequences) {
            SequenceValue value = values.get(each.sourceOid);
            if (value == null) {
                each.onSource.clear();
            } else if (each.onSource.isEmpty()
                    || !each.onSource.get(each.onSource.size() - 1).equals(value)) {
                each.onSource.add(value);
            }
        }
    }
}
