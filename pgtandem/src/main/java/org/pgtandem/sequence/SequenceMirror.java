package org.pgtandem.sequence;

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
import org.pgtandem.catalog.Lists;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Lazy;
import org.pgtandem.connect.Waits;

/**
 * Keeps the target's sequences at the source's values.
 *
 * <p>Whoever is about to commit rows calls {@link #cover} first, on its own connection, so no reader sees a value that
 * its sequence has not passed. Another thread calls {@link #sweep} over and over, for sequences that move without
 * rows. One lock is held from reading the source to setting the target, or an older reading could overwrite a newer.
 * Nothing under that lock waits for a server's lock for more than moments, since its holder may be waiting for ours.
 */
public final class SequenceMirror {
    private static final long RETRY_MILLIS = 20;
    private static final long LONGEST_PAUSE_NANOS = 200_000_000;

    /** Under steady writes, scans then take a quarter of one of the source's cores. */
    private static final long PAUSE_TO_WORK = 3;

    private static final String FOLLOWED = """
            SELECT source_oid, seqrelid, EXISTS (
                SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = seqrelid AND deptype IN ('a', 'i'))
            FROM pgtandem.relations, LATERAL (SELECT seqrelid FROM pg_sequence WHERE seqrelid = target OFFSET 0) found WHERE subscription = ?
            """;

    private final String id;
    private final Transfer transfer;
    private final Cover cover;
    private final AtomicInteger sweeps = new AtomicInteger();
    private final Lock lock = new ReentrantLock(true);
    private final Map<Long, Followed> bySource = new LinkedHashMap<>();
    private final Map<Long, Followed> byTarget = new HashMap<>();
    private final Feeders feeders = new Feeders();

    /** By {@link System#nanoTime}. After a costly scan the source gets a pause. */
    private volatile long nextScanAt = System.nanoTime();

    /** @param connect opens a connection to the source, when one is first needed */
    public SequenceMirror(String id, Supplier<Database> connect) {
        this.id = id;
        Supplier<Database> source = new Lazy<>(() -> {
            Database opened = connect.get();
            opened.execute("SET lock_timeout = '20ms'");
            return opened;
        });
        this.transfer = new Transfer(id, source);
        this.cover = new Cover(source, transfer);
    }

    /** Reads the stored list of sequences again. */
    public void reload(Database target) {
        locked(() -> replace(List.copyOf(bySource.keySet()), target.query(FOLLOWED, Followed::new, id)));
    }

    /** Call after DDL, in its transaction, with the source OIDs of all relations that it created, changed or dropped. */
    public void reload(Database target, Collection<Long> oids) {
        locked(() -> {
            List<Followed> changed =
                    target.query(FOLLOWED + " AND source_oid = ANY (?::oid[])", Followed::new, id, oids);
            replace(oids, changed);
            Lists.split(changed, Transfer.AT_ONCE).forEach(some -> transfer.run(target, some, Lsn.ZERO));
        });
    }

    /** Moves all sequences past what the source had drawn by a position, for rows of these tables. */
    public void cover(Supplier<Database> target, Collection<TableName> tables, Lsn position) {
        if (!tables.isEmpty()) {
            long pauseMillis = (nextScanAt - System.nanoTime()) / 1_000_000;
            if (pauseMillis > 0) {
                Waits.sleep(pauseMillis);
            }
            cover(target, tables, position, true);
        }
    }

    /**
     * The same for tables that are copied for the first time. With many sequences, a scan for each table would take time
     * that grows with the square of the schema. So only a table's own are moved while other tables are queued, and the
     * last copies move all.
     */
    public void coverFirstCopy(Database target, Collection<TableName> tables, Lsn position) {
        boolean leftToLaterCopies = hasMany()
                && target.holds(
                        "SELECT true FROM pgtandem.tables WHERE subscription = ? AND state = 'QUEUED' LIMIT 1", id);
        cover(() -> target, tables, position, !leftToLaterCopies);
    }

    private void cover(Supplier<Database> target, Collection<TableName> tables, Lsn position, boolean all) {
        Waits.until(() -> locked(() -> bySource.isEmpty() || tryCover(target, tables, position, all)), RETRY_MILLIS);
    }

    private boolean tryCover(Supplier<Database> target, Collection<TableName> tables, Lsn position, boolean all) {
        List<Followed> own = feeders.of(target, tables).stream()
                .map(byTarget::get)
                .filter(Objects::nonNull)
                .toList();
        long began = System.nanoTime();
        boolean done = cover.run(target, all ? bySource.values() : own, own, position);
        if (cover.wasCostly()) {
            long ended = System.nanoTime();
            nextScanAt = ended + Math.min(PAUSE_TO_WORK * (ended - began), LONGEST_PAUSE_NANOS);
        }
        return done;
    }

    private boolean hasMany() {
        return count() > SequenceScan.IN_ONE_TRANSACTION;
    }

    /** Brings all sequences up to date. Returns whether one waits to be moved back. */
    public boolean sweep(Database target, Supplier<Lsn> applied) {
        List<List<Followed>> parts = Lists.split(followed(), Transfer.AT_ONCE);
        int thorough = Math.floorMod(sweeps.getAndIncrement(), Math.max(1, parts.size()));
        for (int index = 0; index < parts.size(); index++) {
            sweep(target, parts.get(index), index == thorough, applied);
        }
        return locked(() -> bySource.values().stream().anyMatch(Followed::isSetBack));
    }

    /** Makes the next sweep go by the values that the target really has. */
    public void distrustTarget() {
        locked(() -> bySource.values().forEach(Followed::forgetValues));
    }

    public int count() {
        return locked(bySource::size);
    }

    public List<Trouble> troubles() {
        return locked(() -> bySource.values().stream()
                .map(sequence -> sequence.trouble)
                .filter(Objects::nonNull)
                .toList());
    }

    private void sweep(Database target, List<Followed> part, boolean thorough, Supplier<Lsn> applied) {
        locked(() -> {
            // While rows keep coming, their scans spare the source a second reading of every sequence.
            boolean sparing = !thorough && hasMany();
            List<Followed> current = part.stream()
                    .filter(each -> each.equals(bySource.get(each.sourceOid)))
                    .filter(each -> !(sparing && each.justScanned && each.isSettled()))
                    .toList();
            part.forEach(each -> each.justScanned = false);
            transfer.run(target, transfer.worthReading(current, thorough), applied.get());
        });
    }

    private List<Followed> followed() {
        return locked(() -> List.copyOf(bySource.values()));
    }

    private void replace(Collection<Long> oids, List<Followed> present) {
        for (long oid : oids) {
            Followed gone = bySource.remove(oid);
            if (gone != null) {
                byTarget.remove(gone.targetOid);
            }
        }
        for (Followed sequence : present) {
            bySource.put(sequence.sourceOid, sequence);
            byTarget.put(sequence.targetOid, sequence);
        }
        feeders.forget();
        cover.forgetObstacles();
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
