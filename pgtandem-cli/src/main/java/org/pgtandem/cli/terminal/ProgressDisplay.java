package org.pgtandem.cli.terminal;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;

/**
 * Shows progress bars on stderr until every table is ready. If stderr is not a terminal, it either does nothing or logs
 * progress every ten seconds, depending on how it was started.
 *
 * <p>A daemon thread reads the status once a second, and ends by itself when nothing is left to copy. {@link #close}
 * does not wait for that thread, which may be blocked on a server that does not respond. Drawing and closing both hold
 * this object's monitor, so nothing is drawn after {@code close} has returned.
 */
public final class ProgressDisplay implements AutoCloseable {
    private static final int SECONDS_BETWEEN_LINES = 10;

    private final Supplier<Status> statuses;
    private final boolean logs;
    private final ProgressBars bars = new ProgressBars();
    private final CountDownLatch closed = new CountDownLatch(1);

    private ProgressDisplay(Supplier<Status> statuses, boolean logs) {
        this.logs = logs;
        this.statuses = statuses;
    }

    /** Starts a display that does nothing without a terminal. It suits {@code run}, which logs its own progress. */
    public static ProgressDisplay start(Supplier<Status> statuses) {
        return start(new ProgressDisplay(statuses, false));
    }

    /** Starts a display that logs progress if there is no terminal. */
    public static ProgressDisplay startOrLog(Supplier<Status> statuses) {
        return start(new ProgressDisplay(statuses, true));
    }

    private static ProgressDisplay start(ProgressDisplay display) {
        Thread thread = new Thread(display::poll, "pgtandem-progress");
        thread.setDaemon(true);
        thread.start();
        return display;
    }

    /** Returns whether the target has every table, index and foreign key, and changes are streaming. */
    public static boolean isComplete(Status status) {
        return status.state() == Status.State.STREAMING && !hasWorkLeft(status);
    }

    private static boolean hasWorkLeft(Status status) {
        return status.pendingSchemaSteps() > 0
                || status.tables().stream().anyMatch(table -> table.state() != TableStatus.State.READY);
    }

    private void poll() {
        try {
            for (int second = 0; !closed.await(1, TimeUnit.SECONDS); second++) {
                Optional<Window> window = Log.isJson() ? Optional.empty() : Window.ofStderr();
                if (window.isPresent()) {
                    refresh(window.get());
                } else if (!logs) {
                    close();
                } else if (second % SECONDS_BETWEEN_LINES == 0) {
                    readStatus().ifPresent(ProgressDisplay::log);
                }
            }
        } catch (InterruptedException e) {
            close();
        }
    }

    private static void log(Status status) {
        status.waitingFor().forEach(wait -> Log.note("waiting for " + wait));
        status.tables().stream()
                .filter(table -> table.state() != TableStatus.State.READY)
                .limit(10)
                .forEach(table -> Log.note(table.name() + ": " + table.state() + ", "
                        + Units.count(table.copiedRows(), "row") + " copied"
                        + (status.state() == Status.State.COPYING ? "" : "; the subscription is " + status.state())));
    }

    private void refresh(Window window) {
        Optional<Status> status = readStatus();
        if (status.filter(ProgressDisplay::isComplete).isPresent()) {
            close();
            return;
        }
        List<String> lines = status.filter(ProgressDisplay::hasWorkLeft)
                .map(known -> bars.lines(known, Duration.ofNanos(System.nanoTime()), window))
                .orElse(List.of());
        draw(lines, window);
    }

    /**
     * Reads the status, ignoring failures. There is no status until the subscription exists, and the run itself logs
     * any other failure.
     */
    private Optional<Status> readStatus() {
        try {
            return Optional.of(statuses.get());
        } catch (PgtandemException unavailable) {
            return Optional.empty();
        }
    }

    private synchronized void draw(List<String> lines, Window window) {
        if (closed.getCount() > 0) {
            Screen.STDERR.showFooter(lines, window);
        }
    }

    /** Removes the bars from the screen. Any thread may call this, any number of times. */
    @Override
    public synchronized void close() {
        if (closed.getCount() > 0) {
            closed.countDown();
            Screen.STDERR.clearFooter();
        }
    }
}
