package org.pgtandem.internal.target.sequence;

import static java.util.stream.Collectors.toSet;

import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.target.store.SequenceRoundStore;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.util.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Brings all sequences up to date about twice a second, and stores the outcome on the target. {@link #run} has a thread
 * of its own. The thread that answers {@code wait} calls {@link #synchronize} with its own connection.
 */
public final class SequenceFollower {
    private static final Logger LOG = LoggerFactory.getLogger(SequenceFollower.class);
    private static final long SHORTEST_PAUSE_MILLIS = 400;
    private static final int MAX_PROBLEMS_STORED = 100;

    private final SequenceMirror mirror;
    private final String id;
    private final Supplier<Lsn> applied;
    private final Runnable catchUp;

    /**
     * Creates a follower, which does nothing until it is called.
     *
     * @param applied gives the position up to which the stream is applied
     * @param catchUp returns once that position is past everything that the source has committed
     */
    public SequenceFollower(SequenceMirror mirror, String id, Supplier<Lsn> applied, Runnable catchUp) {
        this.mirror = mirror;
        this.id = id;
        this.applied = applied;
        this.catchUp = catchUp;
    }

    /** Sweeps repeatedly until the thread is interrupted. Connects to the target only once there is a sequence. */
    public void run(Supplier<PgConnection> target) {
        Set<SequenceProblem> earlier = Set.of();
        Set<SequenceProblem> reported = Set.of();
        boolean hasHadAny = false;
        while (!Thread.currentThread().isInterrupted()) {
            long began = System.nanoTime();
            hasHadAny |= mirror.count() > 0;
            if (hasHadAny) {
                mirror.sweep(target.get(), applied);
                Set<SequenceProblem> found = Set.copyOf(mirror.problems());
                // Report only problems that two sweeps in a row have found. One that ends sooner was caused by DDL
                // still in the stream.
                Set<SequenceProblem> lasting =
                        found.stream().filter(earlier::contains).collect(toSet());
                logNew(lasting, reported);
                save(target.get(), began, lasting);
                earlier = found;
                reported = lasting;
            }
            Waits.sleep(Math.max(SHORTEST_PAUSE_MILLIS, (System.nanoTime() - began) / 1_000_000));
        }
    }

    /**
     * Sets every sequence to a value that is read from the source during this call, even if someone has changed the
     * target's. Returns the problems of the sequences that could not be set.
     */
    public List<SequenceProblem> synchronize(PgConnection target) {
        if (mirror.count() == 0) {
            return List.of();
        }
        long began = System.nanoTime();
        mirror.clearCachedValues();
        if (mirror.sweep(target, applied) || !mirror.problems().isEmpty()) {
            catchUp.run();
            mirror.sweep(target, applied);
        }
        List<SequenceProblem> problems = mirror.problems();
        save(target, began, problems);
        return problems;
    }

    private static void logNew(Set<SequenceProblem> problems, Set<SequenceProblem> reported) {
        problems.stream()
                .filter(problem -> !reported.contains(problem))
                .forEach(problem -> LOG.warn("{}", problem.description()));
    }

    private void save(PgConnection target, long began, Collection<SequenceProblem> problems) {
        new SubscriptionState(target, id)
                .sequenceRounds()
                .save(new SequenceRoundStore.Round(
                        mirror.count(),
                        Duration.ofNanos(System.nanoTime() - began),
                        problems.stream()
                                .map(SequenceProblem::description)
                                .sorted()
                                .limit(MAX_PROBLEMS_STORED)
                                .toList()));
    }
}
