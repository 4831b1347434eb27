package org.pgtandem.internal.subscription.verify;

import static java.util.Objects.requireNonNull;

import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.model.Comparison;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The state of the comparison of one table, or of the schema, the sequences or the large objects. Any thread may call
 * it.
 *
 * <p>A verdict is open until it has a result. While open, it takes part in one round after another, each under new
 * snapshots, and leaves the round either decided or postponed. After too many postponements the result is that it was
 * not compared.
 */
final class Verdict {
    private static final Logger LOG = LoggerFactory.getLogger(Verdict.class);
    private static final int MAX_POSTPONEMENTS = 8;

    /**
     * The SQLSTATEs that are not retried: missing privileges, and limits on space or size. Another try would cost as
     * much and fail again.
     */
    private static final String[] PERMANENT_STATES = {DatabaseException.INSUFFICIENT_PRIVILEGE, "53100", "53400", "54"};

    private final Comparison.Subject subject;
    private String name;
    private @Nullable Comparison result;
    private @Nullable Comparison unconfirmed;
    private @Nullable Comparison beforeRepair;
    private boolean inRound;
    private int postponements;

    Verdict(Comparison.Subject subject, String name) {
        this.subject = subject;
        this.name = name;
    }

    Verdict(Comparison.Subject subject) {
        this(subject, subject.toString());
    }

    synchronized String name() {
        return name;
    }

    synchronized void rename(String newName) {
        name = newName;
    }

    synchronized boolean isOpen() {
        return result == null;
    }

    synchronized boolean isInRound() {
        return inRound;
    }

    synchronized void enterRound() {
        inRound = true;
    }

    synchronized int postponements() {
        return postponements;
    }

    synchronized boolean hasOutcome(Comparison.Outcome outcome) {
        return result != null && result.outcome() == outcome;
    }

    /** Decides the verdict: equal if there are no differences, and otherwise the given outcome and reason. */
    synchronized void decide(DifferenceCollector differences, Comparison.Outcome otherwise, String reason) {
        boolean equal = differences.isEmpty();
        setResult(differences.toComparison(
                subject, name, equal ? Comparison.Outcome.EQUAL : otherwise, equal ? "" : reason));
    }

    /** Decides the verdict without counts, when no rows or objects were compared. */
    synchronized void decide(Comparison.Outcome outcome, String reason) {
        setResult(new DifferenceCollector(0).toComparison(subject, name, outcome, reason));
    }

    /** Postpones the verdict, and stores differences that count only if the next round finds them too. */
    synchronized void postponeToConfirm(DifferenceCollector differences) {
        unconfirmed = differences.toComparison(subject, name, Comparison.Outcome.DIFFERENT, "");
        postpone("It kept changing while it was compared.");
    }

    synchronized Optional<Comparison> unconfirmed() {
        return Optional.ofNullable(unconfirmed);
    }

    synchronized void postpone(DatabaseException failure) {
        if (inRound && failure.hasState(PERMANENT_STATES)) {
            decide(Comparison.Outcome.NOT_COMPARED, failure.explanation() + ".");
        }
        postpone(failure.explanation() + ".");
    }

    synchronized void postpone(String reason) {
        if (inRound) {
            LOG.debug("{} is postponed: {}", name, reason);
            inRound = false;
            if (++postponements >= MAX_POSTPONEMENTS) {
                decide(Comparison.Outcome.NOT_COMPARED, "It was tried " + postponements + " times. " + reason);
            }
        }
    }

    synchronized void reopen() {
        result = null;
        unconfirmed = null;
        postponements = 0;
    }

    /**
     * Saves the current result. If a later comparison finds no difference, the verdict is reported as repaired, with
     * what was wrong.
     */
    synchronized void saveResultBeforeRepair() {
        beforeRepair = result;
    }

    synchronized Comparison result() {
        Comparison last = requireNonNull(result);
        Comparison earlier = beforeRepair;
        return earlier == null || !last.isEqual()
                ? last
                : new Comparison(
                        subject,
                        name,
                        Comparison.Outcome.REPAIRED,
                        last.compared(),
                        earlier.missing(),
                        earlier.extra(),
                        earlier.changed(),
                        earlier.differences(),
                        "");
    }

    private void setResult(Comparison decided) {
        result = decided;
        inRound = false;
    }
}
