package org.pgtandem.cli.monitor;

import java.time.Duration;
import java.util.Optional;
import org.pgtandem.cli.terminal.TableProgress;
import org.pgtandem.model.Problem;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;

/**
 * The latest result of reading the status.
 *
 * @param status the status, or empty unless it is current
 * @param failure why there is no status; also empty while the run is still starting
 * @param age the time since a status was last read, if one ever was
 */
record Reading(Optional<Status> status, Optional<Problem> failure, Optional<Duration> age) {
    private static final Problem STARTING = Problem.of("starting; there is no status yet", null, null);

    /** Returns why this reading has no status. */
    Problem whyUnavailable() {
        return failure.orElse(STARTING);
    }

    /** Returns why the target or the output is not ready for use, or empty if it is ready. */
    Optional<String> whyNotReady() {
        return status.isEmpty() ? Optional.of(whyUnavailable().message()) : whyNotReady(status.get());
    }

    private static Optional<String> whyNotReady(Status status) {
        if (status.state() != Status.State.STREAMING && status.state() != Status.State.CUT_OVER) {
            return Optional.of(status.state().toString());
        }
        if (status.error().isPresent()) {
            return status.error().map(Problem::message);
        }
        if (status.position().isPresent() && status.lagBytes().isEmpty()) {
            return Optional.of("the source does not answer");
        }
        int unready = status.tables().size()
                - TableProgress.inState(status.tables(), TableStatus.State.READY)
                        .size();
        return unready == 0 ? Optional.empty() : Optional.of("not every table is ready");
    }
}
