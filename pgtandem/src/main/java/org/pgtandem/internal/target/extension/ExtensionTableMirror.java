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

    private record Original(String key, String hash, List<String> literals) {}

    /**
     * A row on the target.
     *
     * @param scripted whether the extension's script has written it
     */
    private record Present(String key, String hash, String place, boolean copied, boolean scripted) {}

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
    private final List<String> unlikeColumns;
    private final ExtensionRows sourceRows;
    private final ExtensionRows targetRows;
    private final Set<String> buckets = new TreeSet<>();
    private long widest = 1;
    private boolean hasRows;
    private long outdated;
    private long foreign;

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
        this.unlikeColumns = written.stream()
                .filter(column -> to.findColumn(column.name())
                        .filter(other -> other.type().equals(column.type()))
                        .isEmpty())
                .map(Column::name)
                .toList();
        this.key = columns.containsAll(to.key()) ? to.key() : List.of();
        RowAdjustment mapping = RowAdjustment.of(original, target);
        this.sourceRows = ExtensionRows.of(
                source, original.name(), columns, key, sourceWhere(), mapping.condition(), mapping.values());
        this.targetRows = ExtensionRows.of(target, copy.name(), columns, key, "", mapping.condition(), Map.of());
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
            buckets.addAll(targetRows.bucketsWhere(copied.isUnnoted(copy.name(), "rows.key")));
        }
        from.values().forEach(bucket -> widest = Math.max(widest, bucket.widest()));
        hasRows = !from.isEmpty();
    }

    /**
     * Deletes the rows that the source no longer has. Call it for all tables before any table's {@link #write}, so that
     * old rows do not violate foreign keys or unique constraints.
     */
    void delete() {
        if (mayWrite()) {
            pass(Pass.DELETE);
        }
    }

    /** Inserts and updates rows, and describes how the tables still differ. */
    List<String> write() {
        pass(mayWrite() ? Pass.WRITE : Pass.COUNT);
        if (mayWrite() && PartmanMaintenance.isSetIn(original)) {
            PartmanMaintenance.noteMaintained(source, original, copied);
        }
        List<String> left = new ArrayList<>();
        if (outdated > 0) {
            left.add(outdated + " rows are not copied, because " + whyUnwritten());
        }
        // pg_cron's log is exempt, because the scheduler of a fenced database logs its last jobs under run IDs that the
        // new primary uses again.
        if (foreign > 0 && !copy.name().equals(CronObjects.LOG)) {
            left.add(foreign
                    + " rows on the target are its own or another source's, and are not on the source or differ there");
        }
        if (hasRows && !unlikeColumns.isEmpty()) {
            left.add("version " + copy.version() + " of extension " + copy.extension()
                    + " lacks these columns, or has them with another type: " + Lists.some(unlikeColumns));
        }
        if (copy.name().equals(CronJobs.JOBS)) {
            List<String> staying = new CronJobs(source).forOtherDatabases();
            if (!staying.isEmpty()) {
                left.add("the jobs for other databases of the source's server stay there: " + Lists.some(staying));
            }
        }
        return left;
    }

    boolean foundForeignRows() {
        return foreign > 0;
    }

    /** Records all of the target's rows as copies, so that the next comparison replaces those that differ. */
    void claimAll() {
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
        return original.isConfiguration() ? original.condition() : "WHERE NOT xmin = " + original.scriptTransaction();
    }

    /** Merges both sides' rows of the differing buckets in key order, and counts, deletes or writes them. */
    private void pass(Pass pass) {
        outdated = 0;
        foreign = 0;
        if (buckets.isEmpty()) {
            return;
        }
        String some = " WHERE " + ExtensionRows.BUCKET + " IN (SELECT unnest(" + Sql.array(buckets)
                + "::text[])) ORDER BY key COLLATE \"C\"";
        Cursor<Original> from = new Cursor<>(
                source,
                "SELECT key, hash, " + (pass == Pass.WRITE ? "literals" : "'{}'::text[]") + " FROM ("
                        + sourceRows.query() + ") rows" + some,
                Math.max(1, FETCH_BYTES / (widest + 100)),
                row -> new Original(row.text(1), row.text(2), row.texts(3)));
        Cursor<Present> to = new Cursor<>(
                target,
                "SELECT key, hash, place::text, copies.key IS NOT NULL, " + isScripted() + " FROM ("
                        + targetRows.query() + ") rows LEFT JOIN (" + copied.keys(copy.name()) + ") copies USING (key)"
                        + some,
                FETCH_BYTES / 200,
                row -> new Present(row.text(1), row.text(2), row.text(3), row.flag(4), row.flag(5)));
        ExtensionRowWriter writer = new ExtensionRowWriter(target, copy, columns, key, copied);
        Original wanted = from.next();
        Present present = to.next();
        while (wanted != null || present != null) {
            int order = wanted == null ? 1 : present == null ? -1 : wanted.key().compareTo(present.key());
            if (order < 0) {
                missing(pass, writer, requireNonNull(wanted));
            } else if (order > 0) {
                extra(pass, writer, requireNonNull(present));
            } else {
                matched(pass, writer, requireNonNull(wanted), requireNonNull(present));
            }
            wanted = order <= 0 ? from.next() : wanted;
            present = order >= 0 ? to.next() : present;
        }
        writer.flush();
    }

    private void missing(Pass pass, ExtensionRowWriter writer, Original row) {
        if (pass == Pass.WRITE) {
            writer.insert(row.key(), row.literals());
        } else {
            outdated++;
        }
    }

    private void extra(Pass pass, ExtensionRowWriter writer, Present row) {
        if (!sameVersion && (row.scripted() || !original.isConfiguration())) {
            return;
        }
        if (!row.copied() && !row.scripted()) {
            foreign++;
        } else if (pass == Pass.COUNT) {
            outdated++;
        } else {
            writer.delete(row.key(), row.place());
        }
    }

    private void matched(Pass pass, ExtensionRowWriter writer, Original row, Present present) {
        if (row.hash().equals(present.hash())) {
            if (pass == Pass.WRITE) {
                writer.keep(row.key());
            }
        } else if (!present.copied() && !present.scripted()) {
            foreign++;
        } else if (pass == Pass.WRITE) {
            writer.update(row.key(), present.place(), row.literals());
        } else {
            outdated++;
        }
    }

    /**
     * Returns the condition for a target row that the script has written: its xmin is the script's transaction, or the
     * configuration table's condition excludes it.
     */
    private String isScripted() {
        return "writer = " + copy.scriptTransaction()
                + (copy.condition().isEmpty()
                        ? ""
                        : " OR place NOT IN (SELECT ctid FROM ONLY "
                                + copy.name().sql() + " " + copy.condition() + "\n)");
    }

    private static Table read(PgConnection connection, ExtensionRelation relation) {
        Table table = Tables.read(connection, relation.oid())
                .orElseThrow(() -> Failures.transientFailure("table " + relation.name() + " has just been dropped"));
        PlannerCalls.requireNone(connection, table);
        return table;
    }
}
