package org.pgtandem.internal.check;

import java.util.List;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.NamePattern;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.SlotContinuity;
import org.pgtandem.internal.source.SourceOptions;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.source.store.StoredStream;
import org.pgtandem.internal.source.store.StreamStore;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.Mask;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.StreamOptions;

/** Runs all checks for a stream in one pass. It changes nothing. */
public final class StreamPreflight {
    private final Endpoint endpoint;
    private final String name;
    private final StreamOptions options;
    private final CheckFindings findings = new CheckFindings();

    public StreamPreflight(Endpoint endpoint, String name, StreamOptions options) {
        this.endpoint = endpoint;
        this.name = name;
        this.options = options;
    }

    /** Refuses to resume a stream with options that differ from those with which it was created. */
    public static void requireSameOptions(StoredStream stream, StreamOptions options) {
        stream.requireNotDropping();
        SourceOptions stored = stream.sourceOptions();
        boolean otherSelection = stored.hasOtherSelectionThan(options.source());
        if (otherSelection || stored.hasOtherDdlThan(options.source())) {
            throw PgtandemException.refused(
                    "stream " + Sql.literal(stream.name()) + " was created with another --table, --exclude or --ddl",
                    otherSelection ? stored.describeSelection() : null,
                    "Leave those out to resume it, or use another --name.");
        }
    }

    /**
     * Returns the tables that a mask applies to. Refuses a mask that matches no column, because a misspelt mask would
     * let the values through unmasked.
     */
    public static List<Table> tablesMaskedBy(PgConnection source, Relations relations, Mask mask) {
        List<Long> oids = relations.matching(new NamePattern(mask.table())).stream()
                .map(Relation::oid)
                .toList();
        List<Table> tables = Tables.read(source, oids).values().stream()
                .filter(table -> table.findColumn(mask.column()).isPresent())
                .toList();
        if (tables.isEmpty()) {
            throw PgtandemException.refused(
                    "a mask is given for column " + Sql.readable(mask.column()) + " of " + mask.table()
                            + ", and the source has no such column",
                    null,
                    NamePattern.HINT);
        }
        return tables;
    }

    public CheckReport run(Scope scope) {
        TemporaryFolderCheck.check(findings);
        findings.connect(scope, endpoint).ifPresent(source -> {
            InactiveSlots.warn(findings, source);
            findings.tryCheck(
                    "check the source",
                    () -> new StreamStore(source)
                            .find(name)
                            .filter(unused -> !options.temporary())
                            .ifPresentOrElse(stream -> checkExisting(source, stream), () -> checkNew(scope, source)));
        });
        return findings;
    }

    private void checkExisting(PgConnection source, StoredStream stream) {
        requireSameOptions(stream, options);
        findings.plan("resume stream " + Sql.literal(name) + ", which has schema pgtandem, and publication and slot "
                + stream.objectName() + " on the source");
        ServerChecks server = new ServerChecks(findings, source);
        server.checkOutputPlugin();
        server.checkSlotLimits();
        Selection.Chosen chosen = stream.sourceOptions().selection().apply(new Relations(source));
        SourceTableChecks.checkPrivileges(findings, source, chosen.tableOids(), chosen);
        options.masks().stream()
                .filter(mask -> !isStored(source, stream, mask))
                .forEach(mask -> findings.tryCheck("check a mask", () -> checkMask(source, mask)));
        if (stream.isRunning()) {
            SlotContinuity.problem(source, stream, () -> Lsn.GREATEST).ifPresent(findings::obstacle);
        }
    }

    /**
     * Returns whether the stream already has this mask. A stored mask follows its column through renames, so its name
     * need not match any more.
     */
    private static boolean isStored(PgConnection source, StoredStream stream, Mask mask) {
        return source.queryBoolean(
                "SELECT true FROM pgtandem.stream_masks WHERE stream = ? AND pattern = ? AND column_name = ?",
                stream.id(),
                mask.table(),
                mask.column());
    }

    private void checkNew(Scope scope, PgConnection source) {
        new ServerChecks(findings, source).checkSource(scope, endpoint, 0, 2);
        if (!ServerChecks.isSupported(source)) {
            return;
        }
        SourceOptions settings = SourceOptions.of(options.source());
        findings.tryCheck("check the source's tables", () -> StreamTableChecks.check(findings, source, settings));
        options.masks().forEach(mask -> findings.tryCheck("check a mask", () -> checkMask(source, mask)));
        findings.tryCheck(
                "check for event triggers",
                () -> checkTriggers(source, settings.capturesDdl() && !options.temporary()));
        if (source.major() < 14) {
            findings.warning(
                    "messages of pg_logical_emit_message are not in the stream before PostgreSQL 14", null, null);
        }
    }

    private void checkMask(PgConnection source, Mask mask) {
        findings.warnOf(
                tablesMaskedBy(source, new Relations(source), mask).stream()
                        .filter(table ->
                                mask.method() != Mask.Method.HASH && table.key().contains(mask.column()))
                        .map(Table::name)
                        .toList(),
                "the mask of " + Sql.readable(mask.column()) + " hides which row a change is about, in",
                null,
                "Mask a key with hash.");
    }

    private void checkTriggers(PgConnection source, boolean wanted) {
        boolean captures = wanted && DdlCapture.isAllowed(source);
        new FootprintChecks(findings, source).checkSource(captures);
        if (wanted && !captures && !DdlChecks.warnOfAllTablesPublications(findings, source)) {
            findings.warning(
                    "our role on the source may not create event triggers, so DDL is not in the stream",
                    "New tables, and rows that DDL has written, are noticed within seconds and sent as a snapshot.",
                    "Connect as a superuser to have DDL too, or silence this with --ddl off.");
        }
    }
}
