package org.pgtandem.internal.target.store;

import java.util.Objects;
import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.pg.storage.UserEventTriggers;

/**
 * The index of a step of kind {@link SchemaStep#NEW_INDEX}, as one connection sees it.
 *
 * <p>CREATE INDEX CONCURRENTLY cannot commit with the deletion of its step. So while the step is stored, the index can
 * be in any {@link State}, and whoever runs the step starts from that. An advisory lock for each table keeps two
 * sessions from doing so at once:
 *
 * <ul>
 *   <li>The background build holds it in shared mode, for its whole session, and reads the step only once it has it.
 *   <li>A transaction that runs or forgets the step calls {@link #takeOver}, which ends the sessions that share the
 *       lock, and takes it exclusively.
 * </ul>
 *
 * <p>So a build never begins from a step that DDL has just run, and never drops an index that DDL has just built. A
 * server does not notice that a build's client has been killed; that session is ended in the same way.
 */
public final class PendingIndex {
    /** What the target has of the index. */
    public enum State {
        ABSENT,
        /** A concurrent build is running, or was interrupted. Writes may maintain the index all the same. */
        INVALID,
        VALID
    }

    private static final int LOCK_CLASS = OwnSchema.LOCK_CLASS + 2;

    private static final String END_BUILD = """
            SELECT pg_terminate_backend(pid)::text FROM pg_locks
            WHERE locktype = 'advisory' AND (classid, objid, objsubid) = (?::oid, ?::oid, 2) AND mode = 'ShareLock' AND pid <> pg_backend_pid()
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
            """;

    private final PgConnection target;
    private final StepStore steps;
    private final SchemaStep step;
    private final SqlText script;
    private final int on;
    private final int lockKey;

    public PendingIndex(PgConnection target, String id, SchemaStep step) {
        this.target = target;
        this.steps = new StepStore(target, id);
        this.step = step;
        this.script = SqlText.of(step.script());
        this.on = script.find("on");
        this.lockKey = Objects.hash(id, step.tables()) & Integer.MAX_VALUE;
    }

    public SchemaStep step() {
        return step;
    }

    /** Returns the source's OID of the table. */
    public long tableOid() {
        return step.tables().get(0);
    }

    /** Returns the table's qualified name, as SQL. */
    public String table() {
        return script.textBetween(on + 1, on + 4);
    }

    /** Returns the index's name, without its schema or quotes. */
    public String name() {
        return script.token(on - 1).value();
    }

    public boolean isUnique() {
        return script.hasAt(1, "unique");
    }

    /** Returns the CREATE INDEX statement. */
    public String definition() {
        int end = script.find(";");
        return end < 0 ? script.text() : script.textBetween(0, end);
    }

    /** Returns the COMMENT statement that follows the definition, if there is one. */
    public Optional<String> commentStatement() {
        int end = script.find(";");
        return end < 0 ? Optional.empty() : Optional.of(script.textBetween(end + 1, script.size()));
    }

    /** Returns the script for the same index with this comment. */
    public String scriptWithComment(Optional<String> comment) {
        return definition()
                + comment.map(text -> "; COMMENT ON INDEX " + inSchema(name()) + " IS " + Sql.literal(text))
                        .orElse("");
    }

    public State state() {
        return target.queryFirst(
                        "SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(?) AND indrelid = to_regclass(?)",
                        row -> row.flag(1) ? State.VALID : State.INVALID,
                        inSchema(name()),
                        table())
                .orElse(State.ABSENT);
    }

    /** Ends any background build on the table, without waiting. */
    public void endBuild() {
        target.queryStrings(END_BUILD, LOCK_CLASS, lockKey);
    }

    /** Ends any background build on the table, and keeps another from beginning until the open transaction ends. */
    public void takeOver() {
        endBuild();
        target.execute("SELECT pg_advisory_xact_lock(" + LOCK_CLASS + ", " + lockKey + ")");
    }

    /** Makes this session the table's background build, until it ends. Returns false if the step is gone or changed. */
    public boolean tryHold() {
        target.inTransaction(() -> {
            takeOver();
            target.execute("SELECT pg_advisory_lock_shared(" + LOCK_CLASS + ", " + lockKey + ")");
        });
        return steps.newIndexes().stream().anyMatch(index -> index.step.equals(step));
    }

    /**
     * Runs a build in the open transaction, after {@link #takeOver}, unless the index is valid already. An invalid index
     * is dropped only afterwards, because from then on nobody can read the table until the commit.
     */
    public void replaceUnlessValid(Runnable build) {
        State state = state();
        if (state == State.ABSENT) {
            build.run();
        } else if (state == State.INVALID) {
            String aside = "pgtandem_invalid_" + step.number();
            target.execute("ALTER INDEX IF EXISTS " + inSchema(name()) + " RENAME TO " + aside);
            build.run();
            target.execute("DROP INDEX IF EXISTS " + inSchema(aside));
        }
    }

    /** Drops an invalid index without blocking writes. Call it outside a transaction, after {@link #tryHold}. */
    public void dropInvalidConcurrently() {
        if (state() == State.INVALID) {
            target.execute("DROP INDEX CONCURRENTLY IF EXISTS " + inSchema(name()));
        }
    }

    /** Deletes the step, ends its build, and drops what that has left. A valid index stays. */
    public void abandon() {
        target.atomically(() -> {
            takeOver();
            if (steps.tryDelete(step) && state() == State.INVALID) {
                UserEventTriggers.withoutReplicated(
                        target, () -> target.execute("DROP INDEX IF EXISTS " + inSchema(name())));
            }
        });
    }

    private String inSchema(String name) {
        return script.textBetween(on + 1, on + 2) + "." + Sql.identifier(name);
    }
}
