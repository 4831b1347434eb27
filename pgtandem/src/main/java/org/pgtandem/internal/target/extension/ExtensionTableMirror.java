package org.pgtandem.internal.target.extension;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.CronObjects;
import org.pgtandem.internal.pg.catalog.PlannerCalls;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.util.Lists;

/**
 * Makes one table of an extension equal to the source's, by comparing the two. Call it inside a transaction on each
 * side.
 *
 * <p>Both sides hash their rows into buckets, and only the rows of buckets that differ are read. If both have the same
 * version of the extension, the whole table is compared. Otherwise the rows that each version's script has written stay
 * as they are. A row on the target that neither we nor a script have written is never changed.
 */
final class ExtensionTableMirror {
    private static final long FETCH_BYTES = 1 << 20;

    private record SourceRow(String key, String hash, List<String> literals) {}

    /**
     * A row on the target.
     *
     * @param scripted whether the extension's script has written it
     */
    private record TargetRow(String key, String hash, String ctid, boolean copied, boolean scripted) {}

    /** What a pass over the differing rows does with them. */
    private enum Pass {
        COUNT,
        DELETE,
        WRITE
    }

    private final PgConnection source;
    private final PgConnection target;
    private final ExtensionRelation original;
    private final ExtensionRelation copy;
    private final CopiedRows copied;
    private final boolean sameVersion;
    private final List<String> columns;
    private final List<String> key;
    private final List<String> mismatchedColumns;
    private final ExtensionRows sourceRows;
    private final ExtensionRows targetRows;
    private final Set<String> buckets = new TreeSet<>();
    private long maxRowBytes = 1;
    private boolean hasRows;
    private long outdatedRows;
    private long unownedRows;

    ExtensionTableMirror(PgConnection source, PgConnection target, RelationPair tables, CopiedRows copied) {
        this.source = source;
        this.target = target;
        this.original = tables.original();
        this.copy = tables.copy().orElseThrow();
        this.copied = copied;
        this.sameVersion = tables.haveSameVersion();
        Table from = read(source, original);
        Table to = read(target, copy);
        List<Column> written =
                from.columns().stream().filter(column -> !column.isGenerated()).toList();
        this.columns = written.stream()
                .map(Column::name)
                .filter(name -> to.findColumn(name)
                        .filter(column -> !column.isGenerated())
                        .isPresent())
                .toList();
        this.mismatchedColumns = written.stream()
                .filter(column -> to.findColumn(column.name())
                        .filter(other -> other.type().equals(column.type()))
                        .isEmpty())
                .map(Column::name)
                .toList();
        this.key = columns.containsAll(to.key()) ? to.key() : List.of();
        RowAdjustment adjustment = RowAdjustment.of(original, target);
        this.sourceRows = ExtensionRows.of(
                source, original.name(), columns, key, sourceWhere(), adjustment.condition(), adjustment.values());
        this.targetRows = ExtensionRows.of(target, copy.name(), columns, key, "", adjustment.condition(), Map.of());
    }

    /** Finds the buckets in which the two tables differ. */
    void compare() {
        Map<String, ExtensionRows.Bucket> from = sourceRows.buckets();
        Map<String, ExtensionRows.Bucket> to = targetRows.buckets();
        buckets.addAll(from.keySet());
        buckets.addAll(to.keySet());
        buckets.removeIf(bucket -> Objects.equals(from.get(bucket), to.get(bucket)));
        if (mayWrite()) {
            // Equal rows are read too until they are recorded as this subscription's copies. Another subscription may
            // have written them.
            buckets.addAll(targetRows.bucketsWhere(copied.unrecordedCondition(copy.name(), "rows.key")));
        }
        from.values().forEach(bucket -> maxRowBytes = Math.max(maxRowBytes, bucket.maxRowBytes()));
        hasRows = !from.isEmpty();
    }

    /**
     * Deletes the rows that the source no longer has. Call it for all tables before any table's {@link #write}, so that
     * old rows do not violate foreign keys or unique constraints.
     */
    void delete() {
        if (mayWrite()) {
            runPass(Pass.DELETE);
        }
    }

    /** Inserts and updates rows, and describes how the tables still differ. */
    List<String> write() {
        runPass(mayWrite() ? Pass.WRITE : Pass.COUNT);
        if (mayWrite() && PartmanMaintenance.isConfigTable(original)) {
            PartmanMaintenance.recordMaintainedRows(source, original, copied);
        }
        List<String> differences = new ArrayList<>();
        if (outdatedRows > 0) {
            differences.add(outdatedRows + " rows are not copied, because " + whyUnwritten());
        }
        // pg_cron's log is exempt, because the scheduler of a fenced database logs its last jobs under run IDs that the
        // new primary uses again.
        if (unownedRows > 0 && !copy.name().equals(CronObjects.LOG)) {
            differences.add(unownedRows
                    + " rows on the target are its own or another source's, and are not on the source or differ there");
        }
        if (hasRows && !mismatchedColumns.isEmpty()) {
            differences.add("version " + copy.version() + " of extension " + copy.extension()
                    + " lacks these columns, or has them with another type: " + Lists.abbreviate(mismatchedColumns));
        }
        if (copy.name().equals(CronJobs.JOBS)) {
            List<String> otherJobs = new CronJobs(source).describeJobsForOtherDatabases();
            if (!otherJobs.isEmpty()) {
                differences.add("the jobs for other databases of the source's server stay there: "
                        + Lists.abbreviate(otherJobs));
            }
        }
        return differences;
    }

    boolean foundUnownedRows() {
        return unownedRows > 0;
    }

    /** Records all of the target's rows as copies, so that the next comparison replaces those that differ. */
    void markAllAsCopied() {
        copied.addAll(copy.name(), targetRows.query());
    }

    private boolean mayWrite() {
        return copy.writable() && !original.isServerBound() && (sameVersion || original.isConfiguration());
    }

    private String whyUnwritten() {
        if (original.isServerBound()) {
            return "extension " + original.extension() + " ties them to one server";
        }
        return copy.writable()
                ? "extension " + original.extension() + " is version " + original.version() + " on the source and "
                        + copy.version() + " on the target"
                : "our role may not write to the target's table";
    }

    private String sourceWhere() {
        if (sameVersion) {
            return "";
        }
        return original.isConfiguration() ? original.condition() : "WHERE NOT xmin = " + original.scriptXidExpression();
    }

    /** Merges both sides' rows of the differing buckets in key order, and counts, deletes or writes them. */
    private void runPass(Pass pass) {
        outdatedRows = 0;
        unownedRows = 0;
        if (buckets.isEmpty()) {
            return;
        }
        String bucketClause = " WHERE " + ExtensionRows.BUCKET + " IN (SELECT unnest(" + Sql.array(buckets)
                + "::text[])) ORDER BY key COLLATE \"C\"";
        Cursor<SourceRow> from = new Cursor<>(
                source,
                "SELECT key, hash, " + (pass == Pass.WRITE ? "literals" : "'{}'::text[]") + " FROM ("
                        + sourceRows.query() + ") rows" + bucketClause,
                Math.max(1, FETCH_BYTES / (maxRowBytes + 100)),
                row -> new SourceRow(row.text(1), row.text(2), row.textArray(3)));
        Cursor<TargetRow> to = new Cursor<>(
                target,
                "SELECT key, hash, place::text, copies.key IS NOT NULL, " + scriptedCondition() + " FROM ("
                        + targetRows.query() + ") rows LEFT JOIN (" + copied.ownedKeysQuery(copy.name())
                        + ") copies USING (key)"
                        + bucketClause,
                FETCH_BYTES / 200,
                row -> new TargetRow(row.text(1), row.text(2), row.text(3), row.flag(4), row.flag(5)));
        ExtensionRowWriter writer = new ExtensionRowWriter(target, copy, columns, key, copied);
        SourceRow wanted = from.next();
        TargetRow present = to.next();
        while (wanted != null || present != null) {
            int order = wanted == null ? 1 : present == null ? -1 : wanted.key().compareTo(present.key());
            if (order < 0) {
                handleMissing(pass, writer, requireNonNull(wanted));
            } else if (order > 0) {
                handleExtra(pass, writer, requireNonNull(present));
            } else {
                handleMatched(pass, writer, requireNonNull(wanted), requireNonNull(present));
            }
            wanted = order <= 0 ? from.next() : wanted;
            present = order >= 0 ? to.next() : present;
        }
        writer.flush();
    }

    private void handleMissing(Pass pass, ExtensionRowWriter writer, SourceRow row) {
        if (pass == Pass.WRITE) {
            writer.insert(row.key(), row.literals());
        } else {
            outdatedRows++;
        }
    }

    private void handleExtra(Pass pass, ExtensionRowWriter writer, TargetRow row) {
        if (!sameVersion && (row.scripted() || !original.isConfiguration())) {
            return;
        }
        if (!row.copied() && !row.scripted()) {
            unownedRows++;
        } else if (pass == Pass.COUNT) {
            outdatedRows++;
        } else {
            writer.delete(row.key(), row.ctid());
        }
    }

    private void handleMatched(Pass pass, ExtensionRowWriter writer, SourceRow row, TargetRow present) {
        if (row.hash().equals(present.hash())) {
            if (pass == Pass.WRITE) {
                writer.markCopied(row.key());
            }
        } else if (!present.copied() && !present.scripted()) {
            unownedRows++;
        } else if (pass == Pass.WRITE) {
            writer.update(row.key(), present.ctid(), row.literals());
        } else {
            outdatedRows++;
        }
    }

    /**
     * Returns the condition for a target row that the script has written: its xmin is the script's transaction, or the
     * configuration table's condition excludes it.
     */
    private String scriptedCondition() {
        return "writer = " + copy.scriptXidExpression()
                + (copy.condition().isEmpty()
                        ? ""
                        : " OR place NOT IN (SELECT ctid FROM ONLY "
                                + copy.name().sql() + " " + copy.condition() + "\n)");
    }

    private static Table read(PgConnection connection, ExtensionRelation relation) {
        Table table = Tables.read(connection, relation.oid())
                .orElseThrow(() -> Failures.transientFailure("table " + relation.name() + " has just been dropped"));
        PlannerCalls.requireSafeToQuery(connection, table);
        return table;
    }
}
