package org.pgtandem.apply;

import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;
import org.pgtandem.connect.Database;
import org.pgtandem.ddl.Command;
import org.pgtandem.ddl.DdlLog;
import org.pgtandem.ddl.Replay;
import org.pgtandem.decode.RowChange;
import org.pgtandem.sequence.SequenceMirror;
import org.pgtandem.state.Odometer;

/** Where the rows of the log table go: they become commands, which are replayed in their place among the other rows. */
final class DdlRoute {
    private final Replay replay;
    private final TargetTransaction transaction;
    private final Router router;
    private final SequenceMirror sequences;
    private final Deque<String> carried = new ArrayDeque<>();
    private @Nullable DdlLog log;
    private boolean replayed;

    DdlRoute(Replay replay, TargetTransaction transaction, Router router, SequenceMirror sequences) {
        this.replay = replay;
        this.transaction = transaction;
        this.router = router;
        this.sequences = sequences;
    }

    void row(int xid, RowChange change) {
        if (change.isInsert()) {
            if (log == null) {
                log = replay.newLog(xid, change.commit());
            }
            log.accept(change.identifying()).forEach(this::run);
        }
    }

    /** Call at the source's commit. Returns whether the transaction held any DDL. */
    boolean finish() {
        if (log == null) {
            return false;
        }
        log.finish().forEach(this::run);
        boolean any = replayed;
        log = null;
        replayed = false;
        return any;
    }

    /** Call once the target has committed the transaction. */
    void report(Odometer odometer, Instant time) {
        carried.forEach(statement -> odometer.addDdl(time, statement));
        carried.clear();
    }

    private void run(Command command) {
        Database target = transaction.flush(command.commit());
        Replay.Result result = replay.run(target, command);
        router.forgetWriters();
        router.reload(command.touched());
        router.noteRequeued(result.requeued());
        sequences.reload(target, command.touched());
        replayed = true;
        if (result.carried()) {
            carried.add(command.summary());
        }
        if (carried.size() > Odometer.DDL_REMEMBERED) {
            carried.remove();
        }
    }
}
