package org.pgtandem.internal.target.write;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.model.Conflict;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Counts the conflicts that did not stop the open target transaction. The transaction's owner stores the counts before
 * it commits.
 */
public final class ConflictCounts {
    /**
     * The number of conflicts of one kind in one table.
     *
     * @param first the {@linkplain ConflictDetail#identity identity} of the first conflict, or null for deletes of
     *     missing rows
     */
    public record Count(
            TableName table,
            Conflict.Kind kind,
            long count,
            @Nullable String first) {}

    private static final Logger LOG = LoggerFactory.getLogger(ConflictCounts.class);
    private static final int MAX_PENDING_CHARACTERS = 1 << 20;

    private record Counter(TableName table, Conflict.Kind kind) {}

    private final Map<Counter, Long> counts = new HashMap<>();
    private final Map<Counter, String> firstIdentities = new HashMap<>();
    private final Set<Long> possiblyDiverged = new HashSet<>();

    private final List<String> pendingLines = new ArrayList<>();
    private int pendingCharacters;

    /**
     * Saves a line to be logged just before the commit. If it were logged after the commit, a kill could lose it. If it
     * were logged earlier, each retry of a blocked transaction would report rows as overwritten that are still there.
     * Lines are logged early only when they use too much memory.
     */
    void logAtCommit(String line) {
        pendingLines.add(line);
        pendingCharacters += line.length();
        if (pendingCharacters > MAX_PENDING_CHARACTERS) {
            log();
        }
    }

    void add(ConflictDetail conflict) {
        Counter counter = new Counter(conflict.table(), conflict.kind());
        counts.merge(counter, 1L, Long::sum);
        firstIdentities.putIfAbsent(counter, conflict.identity());
    }

    void addMissingDeletes(TableName table, long count) {
        counts.merge(new Counter(table, Conflict.Kind.DELETE_MISSING), count, Long::sum);
    }

    /** Records that the table with this source OID may now differ from the source's. */
    public void markPossiblyDiverged(long oid) {
        possiblyDiverged.add(oid);
    }

    public boolean isEmpty() {
        return counts.isEmpty() && possiblyDiverged.isEmpty();
    }

    public List<Count> counts() {
        return counts.entrySet().stream()
                .map(each -> new Count(
                        each.getKey().table(),
                        each.getKey().kind(),
                        each.getValue(),
                        firstIdentities.get(each.getKey())))
                .toList();
    }

    /** Returns the source OIDs of the tables that may now differ from the source's. */
    public Set<Long> possiblyDivergedTables() {
        return Set.copyOf(possiblyDiverged);
    }

    /** Logs the saved lines, and resets all counts. Call it just before the commit. */
    public void logAndClear() {
        counts.clear();
        firstIdentities.clear();
        possiblyDiverged.clear();
        log();
    }

    private void log() {
        pendingLines.forEach(line -> LOG.warn("{}", line));
        pendingLines.clear();
        pendingCharacters = 0;
    }
}
