package org.pgtandem.internal.subscription.verify;

import static java.util.Objects.requireNonNull;

import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.model.Comparison;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * How the comparison of one thing stands. Any thread may call it.
 *
 * <p>It is open until it has a result. While open, it takes part in one round after another, each at a new moment, and
 * leaves the round with a result or a setback. After too many setbacks the result is that it was not compared.
 */
final class Verdict {
    private static final Logger LOG = LoggerFactory.getLogger(Verdict.class);
    private static final int MOST_SETBACKS = 8;

    /** Missing privileges, and limits on space or size: another try would only cost as much again. */
    private static final String[] LASTING = {DatabaseException.INSUFFICIENT_PRIVILEGE, "53100", "53400", "54"};

    private final Comparison.Subject subject;
    private String name;
    private @Nullable Comparison result;
    private @Nullable Comparison suspicion;
    private @Nullable Comparison beforeRepair;
    private boolean inRound;
    private int setbacks;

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

    synchronized int setbacks() {
        return setbacks;
    }

    synchronized boolean is(Comparison.Outcome outcome) {
        return result != null && result.outcome() == outcome;
    }

    /** Equal if the tally is empty, and otherwise of this outcome, for this reason. */
    synchronized void reach(DifferenceCollector differences, Comparison.Outcome otherwise, String reason) {
        boolean equal = differences.isEmpty();
        end(differences.toComparison(subject, name, equal ? Comparison.Outcome.EQUAL : otherwise, equal ? "" : reason));
    }

    /** For what could not be counted. */
    synchronized void reach(Comparison.Outcome outcome, String reason) {
        end(new DifferenceCollector(0).toComparison(subject, name, outcome, reason));
    }

    /** Leaves the round with differences that count only if the next finds them too. */
    synchronized void suspect(DifferenceCollector differences) {
        suspicion = differences.toComparison(subject, name, Comparison.Outcome.DIFFERENT, "");
        setBack("It kept changing while it was compared.");
    }

    synchronized Optional<Comparison> suspicion() {
        return Optional.ofNullable(suspicion);
    }

    synchronized void setBack(DatabaseException failure) {
        if (inRound && failure.hasState(LASTING)) {
            reach(Comparison.Outcome.NOT_COMPARED, failure.explanation() + ".");
        }
        setBack(failure.explanation() + ".");
    }

    synchronized void setBack(String reason) {
        if (inRound) {
            LOG.debug("{} is put off: {}", name, reason);
            inRound = false;
            if (++setbacks >= MOST_SETBACKS) {
                reach(Comparison.Outcome.NOT_COMPARED, "It was tried " + setbacks + " times. " + reason);
            }
        }
    }

    synchronized void reopen() {
        result = null;
        suspicion = null;
        setbacks = 0;
    }

    /** If it is found equal from now on, it is reported as repaired, with what was wrong. */
    synchronized void noteRepair() {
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

    private void end(Comparison reached) {
        result = reached;
        inRound = false;
    }
}
