package org.pgtandem.internal.target.write;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.model.Conflict;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The conflicts that were passed in the open target transaction, which are counted when that commits. */
public final class ConflictCounts {
    private static final Logger LOG = LoggerFactory.getLogger(ConflictCounts.class);
    private static final int MOST_HELD_CHARACTERS = 1 << 20;

    private record Counter(TableName table, Conflict.Kind kind) {}

    private final Map<Counter, Long> counts = new HashMap<>();
    private final Map<Counter, String> firsts = new HashMap<>();
    private final Set<Long> doubtful = new HashSet<>();

    private final List<String> lines = new ArrayList<>();
    private int heldCharacters;

    /**
     * Logs just before the commit: after it a kill could lose the line, and any earlier, each retry of a transaction
     * that blocks would tell of rows that are still there.
     */
    void report(String line) {
        lines.add(line);
        heldCharacters += line.length();
        if (heldCharacters > MOST_HELD_CHARACTERS) {
            log();
        }
    }

    void add(ConflictDetail conflict) {
        Counter counter = new Counter(conflict.table(), conflict.kind());
        counts.merge(counter, 1L, Long::sum);
        firsts.putIfAbsent(counter, conflict.identity());
    }

    void addMissingDeletes(TableName table, long count) {
        counts.merge(new Counter(table, Conflict.Kind.DELETE_MISSING), count, Long::sum);
    }

    /** Notes that a table, known by its source OID, may now differ from the source's. */
    public void doubt(long oid) {
        doubtful.add(oid);
    }

    /** Stores all, and starts again. Call in the transaction that holds the changes. */
    public void save(Supplier<PgConnection> target, String id, Supplier<Lsn> position) {
        SubscriptionState state = new SubscriptionState(target.get(), id);
        if (!doubtful.isEmpty()) {
            state.tables().markNeedsVerify(doubtful, position.get());
        }
        counts.forEach(
                (counter, count) -> state.conflicts().add(counter.table(), counter.kind(), count, firsts.get(counter)));
        counts.clear();
        firsts.clear();
        doubtful.clear();
        log();
    }

    private void log() {
        lines.forEach(line -> LOG.warn("{}", line));
        lines.clear();
        heldCharacters = 0;
    }
}
