package org.pgtandem.internal.subscription;

import java.util.List;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.subscription.sync.RunningCopies;
import org.pgtandem.internal.util.Signal;

/**
 * Defines which events wake which threads of a replication session. Any thread may call these methods, and none of them
 * waits.
 *
 * <p>A signal has no data: the woken thread reads its work from the target. So a signal must be given after the commit
 * that it announces, and an unnecessary signal is harmless.
 */
public final class SessionSignals {
    // Each of these signals has one thread that waits for it.
    final Signal postData = new Signal();
    final Signal indexes = new Signal();
    final Signal tableSet = new Signal();
    final Signal audit = new Signal();
    final Signal snapshots = new Signal();

    private final RunningCopies copies = new RunningCopies();
    private final Watchdog watchdog;

    SessionSignals(Watchdog watchdog) {
        this.watchdog = watchdog;
    }

    public RunningCopies copies() {
        return copies;
    }

    /**
     * Announces that these tables' states have changed. This also alerts the watchdog, because copies take locks on the
     * source.
     */
    public void tablesChanged(List<Long> oids) {
        watchdog.setFastPolling(true);
        copies.restart(oids);
        postData.signal();
        indexes.signal();
        tableSet.signal();
    }

    /**
     * Announces that DDL or the auditor may have stored schema steps, or that a publishing job may have admitted some
     * of its tables.
     */
    public void workAdded() {
        tablesChanged(List.of());
    }

    /**
     * Cancels the copies of these tables at once, before the caller commits, because their locks would block the
     * caller.
     */
    public void cancelCopies(List<Long> oids) {
        copies.restart(oids);
    }

    /** Announces that a group of tables has become ready, so the schema steps that waited for it can run. */
    public void copyFinished() {
        postData.signal();
    }

    /** Announces that an index has been built in the background, which a schema step or {@code wait} may wait for. */
    public void indexFinished() {
        postData.signal();
    }

    /**
     * Announces that all tables are ready and no schema step is left but indexes in the background, so {@code wait} may
     * be answered.
     */
    public void allFinished() {
        watchdog.setFastPolling(false);
        audit.signal();
    }

    void requestArrived() {
        // A cutover can store schema steps too.
        postData.signal();
        audit.signal();
        tableSet.signal();
    }

    void snapshotsRequested() {
        snapshots.signal();
    }
}
