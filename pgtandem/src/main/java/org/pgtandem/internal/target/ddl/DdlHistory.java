package org.pgtandem.internal.target.ddl;

import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.source.ddl.DdlCommand;

/**
 * The most recent DDL commands that the applier has processed. The applier adds them on its own thread. Other threads
 * query them, to learn whether DDL has made a definition stale that they read from the source. The answer is exact
 * while the applier is between transactions. Nothing here is stored.
 */
public final class DdlHistory {
    private static final int MAX_ENTRIES = 1000;

    /** @param selfContained whether the command can have changed only its own relations and new objects */
    private record Entry(int xid, Set<Long> relations, boolean selfContained) {}

    private final Deque<Entry> entries = new ArrayDeque<>();
    private long count;

    synchronized void add(DdlCommand command, ReplayOutcome outcome) {
        boolean selfContained = command.tag().startsWith("CREATE ")
                || command.is("SELECT INTO", "REFRESH MATERIALIZED VIEW", "DROP TABLE")
                || (outcome == ReplayOutcome.LEFT_OUT && command.is("ALTER TABLE"));
        add(new Entry(command.xid(), command.involvedRelations(), selfContained));
    }

    /** Records a command that has only made or added to a new table. */
    synchronized void addCreation(DdlCommand command) {
        add(new Entry(command.xid(), command.involvedRelations(), true));
    }

    /** Records that the target's schema was changed to follow a catalog that was read under this snapshot. */
    public synchronized void addReading(Snapshot snapshot) {
        add(new Entry(snapshot.firstUnseenXid(), Set.of(), false));
    }

    private void add(Entry entry) {
        entries.add(entry);
        if (entries.size() > MAX_ENTRIES) {
            entries.remove();
        }
        count++;
    }

    public synchronized long count() {
        return count;
    }

    /**
     * Whether a command that the snapshot does not see may have changed these tables, or objects that they depend on.
     */
    public synchronized boolean hasChangesSince(Snapshot snapshot, Collection<Long> tables) {
        List<Entry> unseen = entries.stream()
                .filter(entry -> !snapshot.isVisible(entry.xid()))
                .toList();
        return unseen.size() == MAX_ENTRIES
                || unseen.stream()
                        .anyMatch(entry -> !entry.selfContained() || !Collections.disjoint(entry.relations(), tables));
    }
}
