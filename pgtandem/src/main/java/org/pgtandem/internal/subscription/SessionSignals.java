package org.pgtandem.internal.subscription;

import java.util.List;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.subscription.sync.RunningCopies;
import org.pgtandem.internal.util.Signal;

/**
 * Which threads of a replication session are woken by what. Any thread may call it, and no call waits.
 *
 * <p>A signal carries no data. The woken thread reads from the target what there is to do, so a signal is given after
 * the commit that it announces, and a surplus one is harmless.
 */
public final class SessionSignals {
    // The signals at which the threads wait.
    final Signal postData = new Signal();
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

    /** These tables' states have changed. The watchdog is alerted, since copies take locks on the source. */
    public void tablesChanged(List<Long> oids) {
        watchdog.setAlert(true);
        copies.restart(oids);
        postData.give();
        tableSet.give();
    }

    /** DDL or the auditor may have stored schema steps, or a publishing job may have admitted some of its tables. */
    public void workAdded() {
        tablesChanged(List.of());
    }

    /** Ends these tables' copies at once, before a commit, because their locks would block the caller. */
    public void cancelCopies(List<Long> oids) {
        copies.restart(oids);
    }

    /** A group of tables has become ready, so schema steps that waited for it can run. */
    public void copyFinished() {
        postData.give();
    }

    /** All tables are ready and no schema step is left, so {@code wait} can be answered. */
    public void allFinished() {
        watchdog.setAlert(false);
        audit.give();
    }

    void requestArrived() {
        // A cutover stores schema steps, too.
        postData.give();
        audit.give();
        tableSet.give();
    }

    void snapshotsRequested() {
        snapshots.give();
    }
}
