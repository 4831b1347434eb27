package org.pgtandem.internal.target.store;

import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.runtime.FailureOrigin;
import org.pgtandem.model.Conflict;
import org.pgtandem.model.Problem;

/**
 * Stores the unresolved errors. There is at most one for each subject, such as the stream, a table or a schema step.
 */
public final class ProblemStore {
    /** The subject of an error that stops the whole stream. */
    public static final String STREAM = "stream";

    /** The subject of an error that the auditor finds when it compares the catalogs. */
    public static final String AUDIT = "audit";

    /** The subject of the error which says that the slot was dropped because it retained too much WAL. */
    public static final String WAL_LIMIT = "wal limit";

    private static final long NO_TABLE = 0;

    /**
     * One unresolved error.
     *
     * @param blocking whether a person must act before the work can succeed
     * @param afterRequest the number of the last request that was known when the failed attempt began
     * @param origin where the failure happened. Recovery and {@code skip} use this, while {@code problem} is only for
     *     display
     */
    public record Entry(String subject, Problem problem, boolean blocking, long afterRequest, FailureOrigin origin) {
        /** Creates an entry for an error that no particular change caused. */
        public Entry(String subject, Problem problem, boolean blocking, long afterRequest) {
            this(subject, problem, blocking, afterRequest, FailureOrigin.NONE);
        }

        public static Entry of(String subject, String action, Throwable failure, long afterRequest) {
            return new Entry(
                    subject,
                    Failures.describe(action, failure),
                    !Failures.isTransient(failure),
                    afterRequest,
                    FailureOrigin.of(failure));
        }

        /** Returns the same error, marked as not blocking. */
        public Entry asTransient() {
            return new Entry(subject, problem, false, afterRequest, origin);
        }
    }

    private final PgConnection target;
    private final String id;

    ProblemStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    public static String tableSubject(long oid) {
        return "table " + oid;
    }

    public static String stepSubject(long number) {
        return "step " + number;
    }

    /** Returns all errors. Blocking errors come first, and among them the stream's error is first. */
    public List<Entry> all() {
        return target.query(
                "SELECT subject, message, detail, hint, table_name, row_key, position, blocking, after_request, conflict, xid, changes, source_row, target_row, failed_commit, ddl_skip_id, buffered_table::int8 FROM pgtandem.problems WHERE subscription = ? ORDER BY blocking DESC, subject <> 'stream', subject",
                ProblemStore::read,
                id);
    }

    /** Returns how the last replication session ended. */
    public RecoveryState recoveryState() {
        return target.queryFirst(
                        "SELECT blocking, failed_commit FROM pgtandem.problems WHERE subscription = ? AND subject = ?",
                        row -> new RecoveryState(
                                row.flag(1) ? RecoveryState.Outcome.BLOCKED : RecoveryState.Outcome.FAILED,
                                Lsn.parse(row.text(2))),
                        id,
                        STREAM)
                .orElse(RecoveryState.CLEAN);
    }

    public void record(Entry entry) {
        Problem problem = entry.problem();
        Optional<Conflict> conflict = problem.conflict();
        target.update(
                """
                INSERT INTO pgtandem.problems VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?::pg_lsn, ?, ?::oid) ON CONFLICT (subscription, subject) DO UPDATE
                SET (message, detail, hint, table_name, row_key, position, blocking, after_request, conflict, xid, changes, source_row, target_row,
                     failed_commit, ddl_skip_id, buffered_table)
                    = (excluded.message, excluded.detail, excluded.hint, excluded.table_name, excluded.row_key, excluded.position,
                       excluded.blocking, excluded.after_request, excluded.conflict, excluded.xid, excluded.changes,
                       excluded.source_row, excluded.target_row, excluded.failed_commit, excluded.ddl_skip_id, excluded.buffered_table)
                """,
                id,
                entry.subject(),
                problem.message(),
                problem.detail().orElse(null),
                problem.hint().orElse(null),
                problem.table().orElse(null),
                problem.key().orElse(null),
                problem.position().orElse(null),
                entry.blocking(),
                entry.afterRequest(),
                conflict.map(cause -> cause.kind().name()).orElse(null),
                conflict.map(Conflict::transaction).orElse(0L),
                conflict.map(Conflict::changes).orElse(List.of()),
                conflict.flatMap(Conflict::sourceRow).orElse(null),
                conflict.flatMap(Conflict::targetRow).orElse(null),
                entry.origin().commit().toString(),
                entry.origin().ddlSkipId().orElse(null),
                entry.origin().bufferedTable().orElse(NO_TABLE));
    }

    /**
     * Inserts and deletes a row to allocate the first pages of the table and its index, so that an error can still be
     * recorded when the disk is full.
     */
    void reserveDiskSpace() {
        record(new Entry(STREAM, Problem.of("", null, null), false, 0));
        clear(STREAM);
    }

    /**
     * Deletes the errors of tables and schema steps that have finished. Such an error remains if the process is killed
     * between finishing the work and clearing the error.
     */
    public void clearForFinishedWork() {
        target.update("""
                DELETE FROM pgtandem.problems p WHERE subscription = ? AND subject ~ '^(table|step) ' AND subject NOT IN (
                    SELECT 'table ' || source_oid FROM pgtandem.tables WHERE subscription = p.subscription AND state <> 'READY'
                    UNION ALL SELECT 'step ' || number FROM pgtandem.steps WHERE subscription = p.subscription)
                """, id);
    }

    public void clearAll() {
        target.update("DELETE FROM pgtandem.problems WHERE subscription = ?", id);
    }

    public void clear(String subject) {
        target.update("DELETE FROM pgtandem.problems WHERE subscription = ? AND subject = ?", id, subject);
    }

    private static Entry read(Row row) {
        Problem problem = Problem.of(row.text(2), row.textOrNull(3), row.textOrNull(4))
                .at(row.textOrNull(5), row.textOrNull(6), row.textOrNull(7));
        String kind = row.textOrNull(10);
        if (kind != null) {
            problem = problem.causedBy(new Conflict(
                    Conflict.Kind.valueOf(kind),
                    row.number(11),
                    row.textArray(12),
                    Optional.ofNullable(row.textOrNull(13)),
                    Optional.ofNullable(row.textOrNull(14))));
        }
        long bufferedTable = row.number(17);
        FailureOrigin origin = new FailureOrigin(
                Lsn.parse(row.text(15)),
                Optional.ofNullable(row.textOrNull(16)),
                bufferedTable == NO_TABLE ? OptionalLong.empty() : OptionalLong.of(bufferedTable));
        return new Entry(row.text(1), problem, row.flag(8), row.number(9), origin);
    }
}
