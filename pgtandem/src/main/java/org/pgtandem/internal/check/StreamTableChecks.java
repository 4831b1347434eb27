package org.pgtandem.internal.check;

import java.util.Collection;
import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.source.SourceOptions;
import org.pgtandem.internal.source.dump.AdoptedObjects;
import org.pgtandem.internal.util.HeapLimits;

/** Checks the tables that a new stream selects, and warns of what will not be in the stream. */
final class StreamTableChecks {
    private StreamTableChecks() {}

    static void check(CheckFindings findings, PgConnection source, SourceOptions options) {
        Selection.Chosen chosen = options.selection().apply(new Relations(source, AdoptedObjects.NONE.relations()));
        HeapLimits.requireRoomForTables(chosen.tableOids().size());
        Collection<Table> tables = Tables.read(source, chosen.tableOids()).values();
        PatternChecks.check(findings, options.selection(), List.of(chosen.relations()));
        findings.warnOf(
                Relations.ofExtensions(source).all().stream()
                        .filter(Relation::isLeafTable)
                        .map(Relation::name)
                        .toList(),
                "the tables of extensions are not in the stream",
                null,
                "To have one that an extension has only adopted, release it with ALTER EXTENSION ... DROP TABLE.");
        SourceTableChecks.checkAccess(findings, source, options.keyless(), tables, chosen);
        findings.warnOf(
                tables.stream().filter(Table::unlogged).map(Table::name).toList(),
                "the changes of unlogged tables do not stream",
                null,
                "Use ALTER TABLE ... SET LOGGED on the source if they must.");
        if (source.major() < 18) {
            findings.warnOf(
                    SourceTableChecks.withGeneratedColumns(tables),
                    "generated columns are not in the stream before PostgreSQL 18, in",
                    null,
                    null);
        }
        if (source.queryBoolean("SELECT true FROM pg_largeobject_metadata LIMIT 1")) {
            findings.warning("the source's large objects are not in the stream", null, null);
        }
    }
}
