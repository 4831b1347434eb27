package org.pgtandem.internal.subscription.cutover;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.internal.source.Marker;
import org.pgtandem.internal.subscription.audit.TableDrift;
import org.pgtandem.internal.subscription.command.Waiter;
import org.pgtandem.internal.target.store.PositionStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.util.ByteCounts;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.Problem;

/**
 * Checks whether the target is ready for a cutover, and waits for it to catch up. The {@code run} process does the work
 * and may be on another machine, so all communication goes through the databases.
 */
final class CatchUp {
    /** The largest lag at which the fence may be raised. */
    private static final Duration MAX_LAG = Duration.ofSeconds(5);

    private final CutoverSides sides;

    CatchUp(CutoverSides sides) {
        this.sides = sides;
    }

    /**
     * Returns a problem unless everything that the source has committed by now is applied within {@link #MAX_LAG}.
     */
    Optional<Problem> lagProblem() {
        Lsn marker = Marker.write(sides.source());
        PositionStore positions = sides.state().position();
        Deadline deadline = Deadline.after(MAX_LAG);
        Waits.until(() -> !marker.isAfter(positions.read().lsn()) || deadline.hasPassed(), 10);
        long behind = marker.value() - positions.read().lsn().value();
        return behind <= 0
                ? Optional.empty()
                : Optional.of(Problem.of(
                        "the target is more than " + MAX_LAG.toSeconds() + " s behind",
                        "It has " + ByteCounts.format(behind) + " of WAL to go.",
                        "Run `pgtandem wait`, and try again."));
    }

    /**
     * Waits, as the {@code wait} command does, until rows, schema and sequences have caught up. Returns how long that
     * took.
     */
    Duration awaitAll(Optional<Duration> timeout) {
        long began = System.nanoTime();
        new Waiter(sides.context().target(), sides.context().name()).await(sides.target(), timeout);
        return Duration.ofNanos(System.nanoTime() - began);
    }

    /**
     * Returns a problem unless every table is ready, no schema step is left, and no pending request would change that.
     */
    Optional<Problem> notReadyProblem() {
        boolean hasPendingRequest = sides.state().requests().pending().stream()
                .anyMatch(request -> !request.tables().isEmpty() || request.kind() == RequestStore.Kind.ALL);
        List<TableName> notReady = sides.state().tables().notReady().stream()
                .map(StoredTable::name)
                .toList();
        if (!hasPendingRequest
                && notReady.isEmpty()
                && sides.subscription().phase() == StoredSubscription.Phase.RUNNING
                && sides.state().steps().count() == 0) {
            return Optional.empty();
        }
        return Optional.of(Problem.of(
                notReady.isEmpty()
                        ? "the target is still being built"
                        : "these tables are not ready: " + Lists.abbreviate(notReady),
                null,
                "Run `pgtandem wait`, and try again."));
    }

    /** Returns the problems that would leave the new primary without data that the user expects there. */
    List<Problem> dataProblems() {
        List<Problem> problems = new ArrayList<>();
        List<TableName> needingVerify = sides.state().verifyMarks().marked().stream()
                .map(StoredTable::name)
                .toList();
        if (!needingVerify.isEmpty()) {
            problems.add(Problem.of(
                    "these tables may differ from the source's: " + Lists.abbreviate(needingVerify),
                    "A transaction that changed them was skipped.",
                    "Run `pgtandem verify --repair`."));
        }
        sides.state().differences().problem().ifPresent(problems::add);
        List<TableName> missed = new TableDrift(sides.source(), sides.target(), sides.subscription())
                .unreplicated(new Relations(sides.source())).stream()
                        .map(Relation::name)
                        .toList();
        if (!missed.isEmpty() && sides.settings().ddl() == DdlMode.OFF) {
            problems.add(Problem.of(
                    "these tables match the selection but are not replicated: " + Lists.abbreviate(missed),
                    null,
                    "Run `pgtandem add` for them."));
        }
        return problems;
    }
}
