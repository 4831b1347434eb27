package org.pgtandem.internal.target.sequence;

import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.internal.util.Waits;

/**
 * Keeps the target's sequences at the source's values.
 *
 * <p>A thread that is about to commit rows first calls {@link #advance} with its own connection, so that no reader sees a
 * value in a row before the sequence has passed it. Another thread calls {@link #sweep} repeatedly, for sequences that
 * move without rows. The values are cached only in memory, so after a crash they are read again from both servers.
 *
 * <p>One Java lock is held from reading the source until the target is set, because an older reading could otherwise
 * overwrite a newer one. Under that lock nothing waits more than briefly for a PostgreSQL lock, whose holder may be
 * waiting for ours.
 */
public final class SequenceMirror {
    private static final long RETRY_MILLIS = 20;
    private static final long LONGEST_PAUSE_NANOS = 200_000_000;

    /**
     * The ratio of the pause after a costly scan to the scan's duration. Under steady writes, scans then use a quarter
     * of one core on the source.
     */
    private static final long PAUSE_TO_WORK = 3;

    private static final String TRACKED = """
            SELECT source_oid, seqrelid, EXISTS (
                SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = seqrelid AND deptype IN ('a', 'i'))
            FROM pgtandem.relations, LATERAL (SELECT seqrelid FROM pg_sequence WHERE seqrelid = target OFFSET 0) found WHERE subscription = ?
            """;

    private final String id;
    private final SequenceTransfer transfer;
    private final SequenceAdvancer advancer;
    private final AtomicInteger sweeps = new AtomicInteger();
    private final Lock lock = new ReentrantLock(true);
    private final Map<Long, TrackedSequence> bySource = new LinkedHashMap<>();
    private final Map<Long, TrackedSequence> byTarget = new HashMap<>();
    private final ColumnSequences columnSequences = new ColumnSequences();

    /** When the pause after a costly scan ends, by {@link System#nanoTime}. */
    private volatile long nextScanAt = System.nanoTime();

    /**
     * Creates a mirror that has no sequences until it is reloaded.
     *
     * @param connect opens a connection to the source, when one is first needed
     */
    public SequenceMirror(String id, Supplier<PgConnection> connect) {
        this.id = id;
        Supplier<PgConnection> source = new Lazy<>(() -> {
            PgConnection opened = connect.get();
            opened.execute("SET lock_timeout = '20ms'");
            return opened;
        });
        this.transfer = new SequenceTransfer(id, source);
        this.advancer = new SequenceAdvancer(source, transfer);
    }

    /** Reads the stored list of sequences again. */
    public void reload(PgConnection target) {
        locked(() -> replace(List.copyOf(bySource.keySet()), target.query(TRACKED, TrackedSequence::new, id)));
    }

    /**
     * Reloads some entries of the list, and advances their sequences. Call after DDL, in its transaction, with the
     * source OIDs of all relations that it created, changed or dropped.
     */
    public void reload(PgConnection target, Collection<Long> oids) {
        locked(() -> {
            List<TrackedSequence> changed =
                    target.query(TRACKED + " AND source_oid = ANY (?::oid[])", TrackedSequence::new, id, oids);
            replace(oids, changed);
            Lists.split(changed, SequenceTransfer.BATCH_SIZE).forEach(batch -> transfer.run(target, batch, Lsn.ZERO));
        });
    }

    /**
     * Advances all sequences past the values that the source had handed out by a position. Call before committing rows
     * of these tables.
     */
    public void advance(Supplier<PgConnection> target, Collection<TargetName> tables, Lsn position) {
        if (!tables.isEmpty()) {
            long pauseMillis = (nextScanAt - System.nanoTime()) / 1_000_000;
            if (pauseMillis > 0) {
                Waits.sleep(pauseMillis);
            }
            advance(target, tables, position, true);
        }
    }

    /**
     * Like {@link #advance}, for tables that are copied for the first time. With many sequences, a full scan for each
     * table would take time quadratic in the size of the schema. So while other tables are queued only a table's own
     * sequences are advanced, and the last copies advance all.
     */
    public void advanceForFirstCopy(PgConnection target, Collection<TargetName> tables, Lsn position) {
        boolean leftToLaterCopies = hasMany()
                && target.queryBoolean(
                        "SELECT true FROM pgtandem.tables WHERE subscription = ? AND state = 'QUEUED' LIMIT 1", id);
        advance(() -> target, tables, position, !leftToLaterCopies);
    }

    private void advance(Supplier<PgConnection> target, Collection<TargetName> tables, Lsn position, boolean all) {
        Waits.until(() -> locked(() -> bySource.isEmpty() || tryAdvance(target, tables, position, all)), RETRY_MILLIS);
    }

    private boolean tryAdvance(
            Supplier<PgConnection> target, Collection<TargetName> tables, Lsn position, boolean all) {
        List<TrackedSequence> own = columnSequences.of(target, tables).stream()
                .map(byTarget::get)
                .filter(Objects::nonNull)
                .toList();
        long began = System.nanoTime();
        boolean done = advancer.run(target, all ? bySource.values() : own, own, position);
        if (advancer.wasCostly()) {
            long ended = System.nanoTime();
            nextScanAt = ended + Math.min(PAUSE_TO_WORK * (ended - began), LONGEST_PAUSE_NANOS);
        }
        return done;
    }

    private boolean hasMany() {
        return count() > SequenceScan.IN_ONE_TRANSACTION;
    }

    /**
     * Brings all sequences up to date. Returns whether a sequence still has to be moved backwards once more of the
     * stream is applied.
     */
    public boolean sweep(PgConnection target, Supplier<Lsn> applied) {
        List<List<TrackedSequence>> parts = Lists.split(tracked(), SequenceTransfer.BATCH_SIZE);
        int thorough = Math.floorMod(sweeps.getAndIncrement(), Math.max(1, parts.size()));
        for (int index = 0; index < parts.size(); index++) {
            sweep(target, parts.get(index), index == thorough, applied);
        }
        return locked(() -> bySource.values().stream().anyMatch(TrackedSequence::hasPendingBackwardMove));
    }

    /** Discards the cached values, so that the next sweep reads the target's sequences again. */
    public void clearCachedValues() {
        locked(() -> bySource.values().forEach(TrackedSequence::forgetValues));
    }

    public int count() {
        return locked(bySource::size);
    }

    public List<SequenceProblem> problems() {
        return locked(() -> bySource.values().stream()
                .map(sequence -> sequence.problem)
                .filter(Objects::nonNull)
                .toList());
    }

    private void sweep(PgConnection target, List<TrackedSequence> part, boolean thorough, Supplier<Lsn> applied) {
        locked(() -> {
            // With many sequences, skip those that a scan for rows has just read, which spares the source a second
            // reading.
            boolean skipScanned = !thorough && hasMany();
            List<TrackedSequence> current = part.stream()
                    .filter(each -> each.equals(bySource.get(each.sourceOid)))
                    .filter(each -> !(skipScanned && each.justScanned && each.isInSync()))
                    .toList();
            part.forEach(each -> each.justScanned = false);
            transfer.run(target, transfer.possiblyChanged(current, thorough), applied.get());
        });
    }

    private List<TrackedSequence> tracked() {
        return locked(() -> List.copyOf(bySource.values()));
    }

    private void replace(Collection<Long> oids, List<TrackedSequence> present) {
        for (long oid : oids) {
            TrackedSequence gone = bySource.remove(oid);
            if (gone != null) {
                byTarget.remove(gone.targetOid);
            }
        }
        for (TrackedSequence sequence : present) {
            bySource.put(sequence.sourceOid, sequence);
            byTarget.put(sequence.targetOid, sequence);
        }
        columnSequences.clear();
        advancer.forgetObstacles();
    }

    private void locked(Runnable work) {
        locked(() -> {
            work.run();
            return true;
        });
    }

    private <T> T locked(Supplier<T> work) {
        lock.lock();
        try {
            return work.get();
        } finally {
            lock.unlock();
        }
    }
}
