package org.pgtandem.internal.target.store;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.pg.LeaderLock;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.internal.source.SourceOptions;
import org.pgtandem.internal.target.constraints.BypassedConstraints;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.util.RandomIds;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;

/** Reads and writes the rows of {@code pgtandem.subscription}, and finds the holder of a subscription's leader lock. */
public final class SubscriptionStore {
    private static final String SUBSCRIPTIONS_AND_CUTOVERS =
            "SELECT FROM pgtandem.subscription UNION ALL SELECT FROM pgtandem.cutovers";

    private final PgConnection target;

    public SubscriptionStore(PgConnection target) {
        this.target = target;
    }

    public Optional<StoredSubscription> find(String name) {
        if (!OwnSchema.TARGET_FORMAT.exists(target)) {
            return Optional.empty();
        }
        return target.queryFirst("""
                SELECT id, phase, source_system, source_database, includes, excludes, keyless, no_schema, no_owner,
                       no_privileges, max_retained_wal, publication_version, copied_once, warnings, waiting_for, paused, ddl, only_sequences, on_conflict

                FROM pgtandem.subscription WHERE name = ?
                """, row -> read(name, row), name);
    }

    public StoredSubscription withId(String id) {
        return require(target.queryString("SELECT name FROM pgtandem.subscription WHERE id = ?", id));
    }

    public StoredSubscription require(String name) {
        return find(name)
                .orElseThrow(() -> PgtandemException.refused(
                        "the target has no subscription named " + Sql.literal(name),
                        null,
                        new CutoverStore(target, name).find().isPresent()
                                ? "It was cut over. Give both --source and --target to reach its reverse subscription."
                                : "Check --target and --name, or create it with `pgtandem run`."));
    }

    public void create(String name, DatabaseIdentity source, SubscriptionSettings settings, Map<Long, Filter> filters) {
        create(RandomIds.next(), name, StoredSubscription.Phase.CREATING, source, settings, filters);
    }

    public void create(
            String id,
            String name,
            StoredSubscription.Phase phase,
            DatabaseIdentity source,
            SubscriptionSettings settings,
            Map<Long, Filter> filters) {
        DatabaseIdentity own = DatabaseIdentity.of(target);
        target.inTransaction(() -> {
            OwnSchema.TARGET_FORMAT.createIfMissing(target);
            target.update(
                    "INSERT INTO pgtandem.subscription VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    id,
                    name,
                    phase.name(),
                    source.system(),
                    source.database(),
                    own.system(),
                    own.database(),
                    settings.selection().includes(),
                    settings.selection().excludes(),
                    settings.keyless().name(),
                    settings.noSchema(),
                    settings.noOwner(),
                    settings.noPrivileges(),
                    settings.maxRetainedWal(),
                    settings.ddl().name(),
                    settings.onlySequences());
            target.update("INSERT INTO pgtandem.position (subscription) VALUES (?)", id);
            saveChangeableSettings(id, settings);
            new FilterStore(target, id).save(filters);
            new ProblemStore(target, id).reserveDiskSpace();
        });
    }

    public void saveChangeableSettings(String id, SubscriptionSettings settings) {
        target.update(
                "UPDATE pgtandem.subscription SET keyless = ?, max_retained_wal = ?, on_conflict = ?, ddl = ? WHERE id = ?",
                settings.keyless().name(),
                settings.maxRetainedWal(),
                settings.onConflict().name(),
                settings.ddl().name(),
                id);
    }

    public void markRunning(String id, String publicationVersion, List<String> copiedOnce) {
        target.update(
                "UPDATE pgtandem.subscription SET phase = 'RUNNING', publication_version = ?, copied_once = ? WHERE id = ?",
                publicationVersion,
                copiedOnce,
                id);
    }

    /** Returns whether the subscription is running, with the same slot and publication as when it was read. */
    public boolean isStillRunning(StoredSubscription subscription) {
        return target.queryBoolean(
                "SELECT phase = 'RUNNING' AND publication_version = ? FROM pgtandem.subscription WHERE id = ?",
                subscription.publicationVersion(),
                subscription.id());
    }

    /**
     * Returns whether the subscription is running, and locks its row. Until the open transaction ends, its phase cannot
     * change and no request can be added.
     */
    public boolean lockIfRunning(String id) {
        return target.queryBoolean(
                "SELECT phase = 'RUNNING' FROM pgtandem.subscription WHERE id = ? FOR NO KEY UPDATE", id);
    }

    /**
     * Returns a running subscription to the phase {@code CREATING}, in which its slot may be replaced. Call it inside a
     * transaction.
     */
    public void markCreating(String id) {
        target.update("UPDATE pgtandem.subscription SET phase = 'CREATING' WHERE id = ? AND phase = 'RUNNING'", id);
    }

    /**
     * Pauses or resumes the subscription. Pausing ends the applier's epoch, so the applier can commit nothing after the
     * pause has committed.
     */
    public void setPaused(String id, boolean paused) {
        target.inTransaction(() -> {
            if (target.update(
                                    "UPDATE pgtandem.subscription SET paused = ? WHERE id = ? AND paused <> ?",
                                    paused,
                                    id,
                                    paused)
                            == 1
                    && paused) {
                new PositionStore(target, id).beginEpoch();
            }
            new RequestStore(target, id).notifyRun();
        });
    }

    /**
     * Records that {@code run} must skip a DDL statement. Earlier skips remain, because their statements may be in the
     * same source transaction.
     */
    public void skipDdl(String id, String skipId) {
        target.update(
                "UPDATE pgtandem.subscription SET skipped_ddl = right(skipped_ddl || ' ' || ?, 10000) WHERE id = ?",
                skipId,
                id);
    }

    public boolean skipsDdl(String id, String skipId) {
        return target.queryBoolean(
                "SELECT ?::text = ANY (string_to_array(skipped_ddl, ' ')) FROM pgtandem.subscription WHERE id = ?",
                skipId,
                id);
    }

    /**
     * Marks the subscription as cut over, and ends the applier's epoch. Call it inside a transaction. After that
     * transaction commits, the applier can commit nothing more.
     *
     * @return false if the subscription was no longer running
     */
    public boolean markCutOver(String id) {
        boolean marked = target.update(
                        "UPDATE pgtandem.subscription SET phase = 'CUT_OVER', paused = false WHERE id = ? AND phase = 'RUNNING'",
                        id)
                == 1;
        if (marked) {
            new PositionStore(target, id).beginEpoch();
            new RequestStore(target, id).notifyRun();
        }
        return marked;
    }

    /** Returns the names of the subscriptions that write to this database whenever their {@code run} is active. */
    public List<String> activeNames() {
        return OwnSchema.TARGET_FORMAT.exists(target)
                ? target.queryStrings("SELECT name FROM pgtandem.subscription WHERE phase IN ('CREATING', 'RUNNING')")
                : List.of();
    }

    /**
     * Returns whether this database is the target of a subscription with another name, including one that has been cut
     * over.
     */
    public boolean hasOtherThan(String name) {
        return OwnSchema.TARGET_FORMAT.exists(target)
                && target.queryBoolean("SELECT true FROM pgtandem.subscription WHERE name <> ? LIMIT 1", name);
    }

    public void markDropping(String id) {
        target.update("UPDATE pgtandem.subscription SET phase = 'DROPPING' WHERE id = ?", id);
    }

    public void saveWarnings(String id, List<String> warnings) {
        target.update(
                "UPDATE pgtandem.subscription SET warnings = ? WHERE id = ? AND warnings <> ?::text[]",
                warnings,
                id,
                warnings);
    }

    public void saveWaitingFor(String id, List<String> waits) {
        target.update("UPDATE pgtandem.subscription SET waiting_for = ? WHERE id = ?", waits, id);
    }

    /** Deletes a subscription. If nothing else uses pgtandem's tables on the target, it drops those too. */
    public void delete(String id) {
        target.inTransaction(() -> {
            OwnSchema.lock(target);
            TableStore.dropStagingTables(target, id);
            TableStore tables = new TableStore(target, id);
            tables.abandonAsideTables(tables.notReadyOids());
            target.update("DELETE FROM pgtandem.subscription WHERE id = ?", id);
            dropIfUnused();
        });
    }

    /** Returns a psql script that does the work of {@link #delete}, for a target that pgtandem cannot reach. */
    public static String deletionScript(String name) {
        String named = Sql.literal(name);
        return BypassedConstraints.releaseScript(name) + SuspendedConstraints.releaseScript(name) + "DO "
                + Sql.dollarQuote("""
            DECLARE
                staging regclass;
            BEGIN
                IF to_regclass('pgtandem.subscription') IS NULL THEN
                    RETURN;
                END IF;
                FOR staging IN SELECT c.oid FROM pg_class c, pgtandem.subscription WHERE name = @NAME@ AND relkind = 'r' AND starts_with(relname, 'staging_' || id) LOOP
                    EXECUTE 'DROP TABLE ' || staging;
                END LOOP;
                DELETE FROM pgtandem.subscription WHERE name = @NAME@;
                DELETE FROM pgtandem.cutovers WHERE name = @NAME@;
                IF NOT EXISTS (@USERS@) THEN
                    @DROP_TABLES@
                END IF;
            END""".replace("@USERS@", SUBSCRIPTIONS_AND_CUTOVERS)
                        .replace("@DROP_TABLES@", OwnSchema.TARGET_FORMAT.dropBlock())
                        .replace("@NAME@", named))
                + ";\n";
    }

    /**
     * Drops pgtandem's tables if they contain no subscription and no cutover. Call it inside a transaction, after
     * {@link OwnSchema#lock}.
     */
    void dropIfUnused() {
        if (!target.queryBoolean("SELECT EXISTS (" + SUBSCRIPTIONS_AND_CUTOVERS + ")")) {
            OwnSchema.TARGET_FORMAT.drop(target);
        }
    }

    /** Returns the process id of the target session that holds the subscription's leader lock. */
    public Optional<Long> leaderPid(String name) {
        return new LeaderLock(target, name).holderPid();
    }

    private static StoredSubscription read(String name, Row row) {
        SubscriptionSettings settings = new SubscriptionSettings(
                new SourceOptions(
                        new Selection(row.textArray(5), row.textArray(6)),
                        RunOptions.Keyless.valueOf(row.text(7)),
                        row.number(11),
                        DdlMode.valueOf(row.text(17))),
                row.flag(8),
                row.flag(9),
                row.flag(10),
                row.flag(18),
                RunOptions.OnConflict.valueOf(row.text(19)));
        return new StoredSubscription(
                row.text(1),
                name,
                StoredSubscription.Phase.valueOf(row.text(2)),
                new DatabaseIdentity(row.text(3), row.number(4)),
                settings,
                row.text(12),
                row.textArray(13),
                row.textArray(14),
                row.textArray(15),
                row.flag(16));
    }
}
