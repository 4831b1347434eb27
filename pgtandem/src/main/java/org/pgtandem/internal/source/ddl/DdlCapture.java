package org.pgtandem.internal.source.ddl;

import java.util.Collection;
import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.catalog.NamePattern;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.source.BriefLocks;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.source.SourceSpec;
import org.pgtandem.internal.source.store.SourceFormat;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Registers one subscription with the shared {@link CaptureTriggers}, which put the source's DDL into the stream, and
 * checks that they still work for it.
 */
public final class DdlCapture {
    /** The table that the triggers write to on version 13, whose pgoutput sends no logical messages. */
    public static final TableName LOG_TABLE = new TableName("pgtandem", "ddl_log");

    /** SQL that keeps the rest of the transaction's DDL from being captured. */
    public static final String SUPPRESS_CAPTURE = "SET LOCAL pgtandem.ddl_stack = 'q';";

    /**
     * The warning that DDL is not captured on version 13, because a FOR ALL TABLES publication would include the log
     * table.
     */
    public static final Problem NO_LOG_TABLE = Problem.of(
            "on PostgreSQL 13, DDL cannot be recorded beside a FOR ALL TABLES publication",
            "That publication would include our DDL log table, whose rows would stop its subscribers. So, as without event triggers, new tables, columns and sequences are taken from the catalog, and other schema changes are not replicated.",
            "To have all DDL, list that publication's tables by name before the first start.");

    private static final Logger LOG = LoggerFactory.getLogger(DdlCapture.class);
    private static final String ESCAPE_REGEX = "regexp_replace(%s, '\\W', '\\\\\\&', 'g')";

    private final PgConnection source;
    private final SourceSpec spec;
    private final CaptureTriggers triggers;

    public DdlCapture(PgConnection source, SourceSpec spec) {
        this.source = source;
        this.spec = spec;
        this.triggers = new CaptureTriggers(source);
    }

    /** Whether DDL can be recorded on this source. */
    public static boolean isAllowed(PgConnection source) {
        return conflictingPublications(source).isEmpty() && mayCreateEventTriggers(source);
    }

    /**
     * Returns the FOR ALL TABLES publications that would include version 13's log table. Its rows would stop their
     * subscribers.
     */
    public static List<String> conflictingPublications(PgConnection source) {
        return source.major() >= CaptureTriggers.FIRST_WITH_MESSAGES
                ? List.of()
                : Publication.forAllTablesNames(source);
    }

    /**
     * Whether our role may create event triggers. This creates one and rolls back, because managed servers grant the
     * privilege in nonstandard ways.
     */
    public static boolean mayCreateEventTriggers(PgConnection source) {
        if (source.queryBoolean("SELECT current_setting('is_superuser')::bool")) {
            return true;
        }
        try {
            source.runAndRollBack(() -> source.execute("""
                    CREATE FUNCTION pg_temp.pgtandem_probe() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
                    CREATE EVENT TRIGGER pgtandem_probe ON table_rewrite EXECUTE FUNCTION pg_temp.pgtandem_probe()
                    """));
            return true;
        } catch (DatabaseException failure) {
            if (failure.isTransientOrDiskFull()) {
                throw failure;
            }
            return false;
        }
    }

    /**
     * Creates the triggers unless another subscription already uses them, and stores this subscription's table
     * selection for them.
     */
    public void install() {
        source.inTransaction(() -> {
            SourceFormat.FORMAT.createIfMissing(source);
            if (!triggers.areDefined() || !isUsed(source)) {
                triggers.create();
            }
            triggers.renewKeyIfLost();
            SourceFormat.SUBSCRIBERS.update(
                    source, "true AS captures, " + CaptureTriggers.VERSION + " AS triggers", "id = ?", spec.id());
            Selection selection = spec.sourceOptions().selection();
            (selection.includes().isEmpty() ? List.of("*.*") : selection.includes())
                    .forEach(text -> savePattern("include", text));
            selection.excludes().forEach(text -> savePattern("exclude", text));
        });
    }

    /**
     * On version 13, adds the log table to our publication. Call after the publication is created and before the slot
     * is.
     */
    public void publishLog() {
        if (!triggers.sendsMessages()) {
            OwnSchema.withoutEventTriggers(
                    source, "ALTER PUBLICATION " + Sql.identifier(spec.objectName()) + " ADD TABLE " + LOG_TABLE.sql());
        }
    }

    /** Stores whether the triggers should publish future partitions of these tables. */
    public void selectPartitionsOf(Collection<Long> parents, boolean selected) {
        String patterns = "SELECT '^' || " + ESCAPE_REGEX.replace("%s", "nspname") + " || '$', '^' || "
                + ESCAPE_REGEX.replace("%s", "relname")
                + " || '$' FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ANY (?::oid[])";
        source.inTransaction(() -> {
            SourceFormat.FORMAT.createIfMissing(source);
            SourceFormat.PATTERNS.delete(
                    source,
                    "subscription = ? AND (schema_pattern, name_pattern) IN (" + patterns + ")",
                    spec.id(),
                    parents);
            SourceFormat.PATTERNS.insert(
                    source,
                    "SELECT ?, ?, * FROM (" + patterns + ") exact",
                    spec.id(),
                    selected ? "include" : "exclude",
                    parents);
        });
    }

    /** Returns the reason why DDL is not reaching the stream, or empty if capture works. */
    public Optional<Problem> problem() {
        if (!source.queryBoolean(
                "SELECT count(*) = ?" + CaptureTriggers.FROM + " AND evtenabled = 'A'", CaptureTriggers.COUNT)) {
            List<String> enabling =
                    source.queryStrings("SELECT format('ALTER EVENT TRIGGER %I ENABLE ALWAYS;', evtname)"
                            + CaptureTriggers.FROM + " AND evtenabled <> 'A' ORDER BY 1");
            return enabling.isEmpty()
                    ? notRecorded("One of our event triggers was dropped.", "Create it again, and enable it ALWAYS.")
                    : notRecorded(
                            "Some of our event triggers are not enabled ALWAYS.",
                            "On the source, run:\n" + String.join("\n", enabling));
        }
        if (!source.queryBoolean("SELECT captures FROM pgtandem.subscribers WHERE id = ?", spec.id())) {
            return notRecorded(
                    "The comment on view pgtandem.subscribers, in which our triggers look up their subscribers, was changed.",
                    switch (spec.kind()) {
                        case SUBSCRIPTION -> "Start `pgtandem run` again.";
                        case STREAM -> spec.kind().gapHint();
                    });
        }
        if (!triggers.sendsMessages()
                && !source.queryBoolean(
                        "SELECT true FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = ? AND prrelid = to_regclass(?)",
                        spec.objectName(),
                        LOG_TABLE.sql())) {
            return notRecorded(
                    LOG_TABLE + " was taken out of our publication.",
                    "Put it back, with ALTER PUBLICATION " + spec.objectName() + " ADD TABLE " + LOG_TABLE + ".");
        }
        return Optional.empty();
    }

    /**
     * Whether capture has to end, because version 13's log table is gone or would be included in a FOR ALL TABLES
     * publication that was created after capture began. This method changes nothing; {@link #stopCapturing} does.
     */
    public boolean mustStopCapturing() {
        return spec.sourceOptions().capturesDdl()
                && !triggers.sendsMessages()
                && (!conflictingPublications(source).isEmpty()
                        || (spec.isRunning() && source.queryBoolean("SELECT to_regclass(?) IS NULL", LOG_TABLE.sql())));
    }

    /**
     * Stops capturing and logs a warning. Call when {@link #mustStopCapturing} is true, and then store that the subscriber has no
     * triggers. After a crash between the two steps, that condition still holds, and both are repeated.
     */
    public void stopCapturing() {
        LOG.warn("{}; {}", NO_LOG_TABLE.message(), NO_LOG_TABLE.detail().orElseThrow());
        unregister(source, spec.id());
    }

    /**
     * Returns the triggers' current version if it differs from the version stored for this subscriber. The triggers
     * have then been altered, and may have missed DDL. First tries to replace the message key if it is missing.
     */
    public Optional<String> interruption() {
        if (triggers.hasLostKey()) {
            BriefLocks.tryChange(source, triggers::renewKeyIfLost);
        }
        return source.queryFirst(
                "SELECT version FROM pgtandem.subscribers, concat(" + CaptureTriggers.VERSION
                        + ") version WHERE id = ? AND triggers IS DISTINCT FROM version AND ("
                        + CaptureTriggers.ONLY_REASSIGNED + ") IS NOT TRUE",
                row -> row.text(1),
                spec.id());
    }

    public void acceptInterruption(String version) {
        SourceFormat.SUBSCRIBERS.update(source, "? AS triggers", "id = ?", version, spec.id());
    }

    /**
     * Stops capturing for a subscriber. Returns whether it was the last subscriber, so that the triggers were dropped
     * too.
     */
    public static boolean unregister(PgConnection source, String id) {
        if (!SourceFormat.FORMAT.exists(source)) {
            return false;
        }
        // If a FOR ALL TABLES publication includes the log table, capture ends for every subscriber.
        SourceFormat.SUBSCRIBERS.update(
                source,
                "false AS captures",
                "captures AND (id = ? OR ?)",
                id,
                !conflictingPublications(source).isEmpty());
        CaptureTriggers triggers = new CaptureTriggers(source);
        boolean defined = triggers.areDefined();
        // The triggers are dropped first, so that no DDL queues behind us while we wait to lock the objects that they
        // use.
        ifUnused(source, triggers, triggers::dropEventTriggers);
        ifUnused(source, triggers, () -> source.execute(CaptureTriggers.dropScript()));
        return defined && !triggers.areDefined();
    }

    private static Optional<Problem> notRecorded(String detail, String hint) {
        return Optional.of(Problem.of("DDL on the source is not being recorded", detail, hint));
    }

    private static void ifUnused(PgConnection source, CaptureTriggers triggers, Runnable work) {
        Waits.until(
                () -> BriefLocks.tryChange(source, () -> {
                    if (triggers.haveAnyFunction() && !isUsed(source)) {
                        work.run();
                    }
                }),
                200);
    }

    /**
     * Whether any subscriber captures DDL. Subscriber rows that came with a restored dump or an upgrade do not count.
     */
    private static boolean isUsed(PgConnection source) {
        return source.queryBoolean(
                "SELECT true FROM pgtandem.subscribers WHERE captures AND source = " + DatabaseIdentity.KEY);
    }

    /**
     * Stores a selection pattern for the triggers. A pattern without a schema matches the schemas on our role's search
     * path.
     */
    private void savePattern(String kind, String text) {
        NamePattern pattern = new NamePattern(text);
        SourceFormat.PATTERNS.insert(
                source,
                "SELECT ?, ?, '^(' || coalesce(?, string_agg("
                        + ESCAPE_REGEX.replace("%s", "schema") + ", '|'), '') || ')$', '^(' || ? || ')$' FROM ("
                        + Relations.SEARCH_PATH + ") path EXCEPT TABLE pgtandem.patterns",
                spec.id(),
                kind,
                pattern.schemaExpression().orElse(null),
                pattern.nameExpression());
    }
}
