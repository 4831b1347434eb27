package org.pgtandem.internal.source;

import java.util.Optional;
import java.util.stream.LongStream;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.util.ByteCounts;
import org.pgtandem.internal.util.Waits;

/** Creates, inspects and drops a subscriber's logical replication slot. */
public final class Slot {
    /** The first version whose standbys can synchronize a slot. */
    public static final int FIRST_WITH_FAILOVER = 17;

    /**
     * The slot's state at one moment.
     *
     * @param current the end of the source's WAL
     * @param limitBytes {@code max_slot_wal_keep_size}, or a negative number if there is no limit
     */
    public record State(Lsn confirmed, Lsn current, long retainedBytes, long limitBytes, boolean lost) {
        private static final long WARNING_BYTES = 1L << 30;

        /**
         * Returns a warning if the slot retains more than a gigabyte, or more than half of the lower of the server's
         * limit and ours.
         */
        public Optional<String> warning(long ownLimitBytes) {
            long limit = LongStream.of(limitBytes, ownLimitBytes)
                    .filter(bytes -> bytes > 0)
                    .min()
                    .orElse(Long.MAX_VALUE);
            if (retainedBytes <= Math.min(WARNING_BYTES, limit / 2)) {
                return Optional.empty();
            }
            return Optional.of("the source holds " + ByteCounts.format(retainedBytes) + " of WAL for our slot"
                    + (limit == Long.MAX_VALUE
                            ? ", and no limit keeps that from filling its disk"
                            : "; at " + ByteCounts.format(limit) + " the slot is lost"));
        }
    }

    /**
     * The result of creating a slot.
     *
     * @param snapshot the exported snapshot, which can be imported until the next command on the connection that
     *     created the slot
     */
    public record Created(Lsn consistentPoint, String snapshot) {
        /** Begins a transaction that sees exactly what committed before the consistent point. */
        public void importInto(PgConnection reader) {
            reader.execute(Snapshot.BEGIN + Snapshot.importStatement(snapshot));
        }
    }

    private final PgConnection source;
    private final String name;

    public Slot(PgConnection source, SourceSpec spec) {
        this(source, spec.id());
    }

    Slot(PgConnection source, String id) {
        this.source = source;
        this.name = SourceSpec.objectNameOf(id);
    }

    /** Creates the slot. The server first waits for every open transaction in the cluster that has written. */
    Created create(PgConnection replication) {
        return create(
                replication,
                Sql.identifier(name),
                replication.major() >= FIRST_WITH_FAILOVER ? "(SNAPSHOT 'export', FAILOVER true)" : "EXPORT_SNAPSHOT");
    }

    /**
     * Creates a temporary slot, which is dropped when its connection closes. The server waits as it does for a
     * permanent slot.
     */
    public static Created createTemporary(PgConnection replication, String name) {
        return create(replication, Sql.identifier(name) + " TEMPORARY", "EXPORT_SNAPSHOT");
    }

    private static Created create(PgConnection replication, String slot, String options) {
        return replication
                .queryUnprepared(
                        "CREATE_REPLICATION_SLOT " + slot + " LOGICAL pgoutput " + options,
                        row -> new Created(Lsn.parse(row.text(2)), row.text(3)))
                .get(0);
    }

    public Optional<State> state() {
        return source.queryFirst(
                """
                SELECT coalesce(confirmed_flush_lsn, '0/0'), pg_current_wal_lsn(), (pg_current_wal_lsn() - restart_lsn)::int8,
                       pg_size_bytes(current_setting('max_slot_wal_keep_size')), wal_status = 'lost'
                FROM pg_replication_slots WHERE slot_name = ? AND database = current_database()
                """,
                row -> new State(
                        Lsn.parse(row.text(1)), Lsn.parse(row.text(2)), row.number(3), row.number(4), row.flag(5)),
                name);
    }

    /**
     * Terminates the sessions that still hold the slot or a temporary copy of it, and waits until they are gone. A run
     * that has died or is stuck can leave such sessions.
     */
    public void terminateHolders() {
        Waits.until(
                () -> source.queryStrings(
                                "SELECT pg_terminate_backend(active_pid)::text FROM pg_replication_slots WHERE slot_name ~ ('^' || ? || '(_head_[0-9]+)?$') AND active AND database = current_database()",
                                name)
                        .isEmpty(),
                20);
    }

    /**
     * Drops the slot, and returns whether it existed. Only the current database is searched: in a clone on the same
     * server, the slot of this name belongs to the original database and must stay.
     */
    boolean drop() {
        terminateHolders();
        return !source.queryStrings(
                        "SELECT slot_name, pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = ? AND database = current_database()",
                        name)
                .isEmpty();
    }
}
