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

/** The errors that stand now: at most one for each subject, such as the stream, a table or a step. */
public final class ProblemStore {
    /** The subject of an error that stops the whole stream. */
    public static final String STREAM = "stream";

    /** The subject of what the comparison of the catalogs finds. */
    public static final String AUDIT = "audit";

    /** The subject under which it is recorded that we gave the slot up. */
    public static final String WAL_LIMIT = "wal limit";

    private static final long NO_TABLE = 0;

    /**
     * @param blocking whether it needs a person
     * @param afterRequest the last request that was known when the failed attempt began
     * @param origin what recovery and {@code skip} go by; the problem is only shown
     */
    public record Entry(String subject, Problem problem, boolean blocking, long afterRequest, FailureOrigin origin) {
        /** An error that no particular change caused. */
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

        /** The same error as one that needs no person. */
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

    public static String ofTable(long oid) {
        return "table " + oid;
    }

    public static String ofStep(long number) {
        return "step " + number;
    }

    /** Those that block come first, and of them the stream's. */
    public List<Entry> all() {
        return target.query(
                "SELECT subject, message, detail, hint, table_name, row_key, position, blocking, after_request, conflict, xid, changes, source_row, target_row, failed_commit, ddl_skip_id, buffered_table::int8 FROM pgtandem.problems WHERE subscription = ? ORDER BY blocking DESC, subject <> 'stream', subject",
                ProblemStore::read,
                id);
    }

    /** How the last replication session ended. */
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

    /** Gives the table and its index their first pages, so that a full disk can still be recorded. */
    void reserveRoom() {
        record(new Entry(STREAM, Problem.of("", null, null), false, 0));
        clear(STREAM);
    }

    /** A kill can come between finishing a table or a step and clearing its error. */
    public void clearThoseOfFinishedWork() {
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
                    row.texts(12),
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
