package org.pgtandem.internal.subscription.sync;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.BinaryType;
import org.pgtandem.internal.pg.CopyWriter;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.storage.UserEventTriggers;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.target.columns.OwnValues;
import org.pgtandem.internal.target.write.CopyText;
import org.pgtandem.internal.target.write.TableCode;
import org.pgtandem.internal.util.HeapLimits;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.postgresql.copy.CopyOut;

/** Streams one table's rows from a COPY on the source to a COPY on the target, without parsing them. */
final class RowCopier {

    private static final String TEMP_TABLE = "pg_temp.pgtandem_landing";

    private final Table sourceTable;
    private final TableMapping mapping;
    private final TableLayout layout;
    private final Table targetTable;
    private final TableCode code;
    private final OwnValues ownValues;
    private final String filter;
    private final boolean sameSimpleTypes;
    private final CopyProgress.Counter counter;

    RowCopier(AgreedDefinitions definitions, TableCode code, CopyProgress.Counter counter) {
        this.code = code;
        this.targetTable = code.table();
        this.sourceTable = definitions.source();
        this.mapping = definitions.mapping();
        this.layout = mapping.layout();
        this.filter = definitions.condition();
        this.ownValues = definitions.ownValues();
        this.counter = counter;
        Map<String, Column> sourceColumns = sourceTable.columnsByName();
        Map<String, Column> targetColumns = definitions.target().columnsByName();
        this.sameSimpleTypes = layout.writtenColumns().stream().allMatch(name -> {
            Column column = requireNonNull(sourceColumns.get(name));
            return BinaryType.named(column.type()).isPresent()
                    && column.typeOid()
                            == requireNonNull(targetColumns.get(name)).typeOid();
        });
    }

    /**
     * Copies the rows that match a condition.
     *
     * @param freeze whether to use COPY FREEZE, which requires that the destination was truncated in this transaction;
     *     the first reader and the first vacuum then do not have to write the pages again
     * @return the number of rows
     */
    long copy(CopyWorker worker, String condition, TargetName destination, boolean freeze) {
        PgConnection source = worker.source();
        if (!code.isSandboxed()) {
            code.sandbox(worker.target()).requireCurrent(layout.writtenColumns());
        }
        if (code.isSandboxed() || ownValues.areSaved()) {
            // The destination is the table itself. A confined table never uses a staging table, and values are saved
            // only after a staging table is complete.
            return copyThroughTempTable(worker, condition);
        }
        // The binary format needs a UTF8 source, because text would otherwise be converted to the connection's encoding
        // and back. It also needs a target that is at least as new, because an older server would read an infinite
        // interval as a finite one.
        boolean binary = sameSimpleTypes
                && source.encoding().equals("UTF8")
                && worker.target().major() >= source.major();
        String options = binary ? "FORMAT binary" : CopyText.options(source);
        return code.sandbox(worker.target())
                .withSettings(
                        () -> transfer(worker, condition, destination.sql() + layout.columnList(), options, freeze));
    }

    /**
     * Copies the rows into a temporary table, from which the table's owner inserts them. A direct COPY would run the
     * table's code with pgtandem's privileges, and could not add the values of the target's own columns.
     */
    private long copyThroughTempTable(CopyWorker worker, String condition) {
        PgConnection target = worker.target();
        Map<String, Column> columns = targetTable.columnsByName();
        List<String> written = layout.writtenColumns();
        UserEventTriggers.executeWithoutFiring(
                target,
                "CREATE TABLE " + TEMP_TABLE
                        + written.stream()
                                .map(name ->
                                        Sql.identifier(name) + " " + tempColumnType(requireNonNull(columns.get(name))))
                                .collect(joining(", ", " (", ")"))
                        + "; GRANT SELECT ON " + TEMP_TABLE + " TO PUBLIC");
        long transferred = transfer(worker, condition, TEMP_TABLE, CopyText.options(target), false);
        long inserted = ownValues.insert(
                code.sandbox(target),
                "SELECT "
                        + written.stream()
                                .map(name -> tempColumnValue(requireNonNull(columns.get(name))) + " AS "
                                        + Sql.identifier(name))
                                .collect(joining(", "))
                        + " FROM " + TEMP_TABLE);
        UserEventTriggers.executeWithoutFiring(target, "DROP TABLE " + TEMP_TABLE);
        return requireAllWritten(inserted, transferred);
    }

    /**
     * Returns a column's type in the temporary table: text, except for simple built-in types. Numbers take more space
     * as text, and a wide row of them might not fit in a page.
     */
    private static String tempColumnType(Column column) {
        return BinaryType.named(column.type()).isPresent() ? column.type() : "text";
    }

    private static String tempColumnValue(Column column) {
        String name = Sql.identifier(column.name());
        return tempColumnType(column).equals(column.type()) ? name : column.fromText(name, column.bareType());
    }

    private long transfer(CopyWorker worker, String condition, String destination, String options, boolean freeze) {
        PgConnection source = worker.source();
        String query = mapping.query(sourceTable, "(" + filter + ") AND " + condition);
        CopyOut input = source.call(
                () -> source.driver().getCopyAPI().copyOut("COPY (" + query + ") TO STDOUT (" + options + ")"));
        CopyWriter output = new CopyWriter(
                worker.target(), "COPY " + destination + " FROM STDIN (" + options + (freeze ? ", FREEZE)" : ")"));
        while (source.call(() -> transferChunk(input, output, worker.throttle()))) {
            CopyWorker.requireNotCancelled();
        }
        return requireAllWritten(output.finish(), input.getHandledRowCount());
    }

    private long requireAllWritten(long written, long read) {
        if (written != read) {
            throw PgtandemException.blocked(Problem.of(
                    "the target took only " + written + " of " + read + " rows of " + layout.name(),
                    "A trigger that is enabled for replicas discards rows.",
                    "Disable that trigger on the target."));
        }
        return written;
    }

    /**
     * Returns whether a message starts with the header of the binary COPY format. That format ends with a message that
     * is not a row, so leaving the first message uncounted gives the right total. A text row cannot match, because it
     * has no bytes after its newline.
     */
    private static boolean hasBinaryHeader(byte[] message) {
        return message.length > 7 && message[6] == '\n' && message[7] == (byte) 0xFF && message[0] == 'P';
    }

    /** Copies about {@link Throttle#chunkBytes} bytes. Returns whether there are more rows. */
    private boolean transferChunk(CopyOut input, CopyWriter output, Throttle throttle) throws SQLException {
        long chunkBytes = throttle.chunkBytes();
        long rows = 0;
        long bytes = 0;
        byte[] row = input.readFromCopy();
        for (; row != null; row = bytes < chunkBytes ? input.readFromCopy() : null) {
            if (!HeapLimits.rowFits(row.length)) {
                throw HeapLimits.rowTooLarge("table " + sourceTable.name(), row.length);
            }
            output.write(row, 0, row.length);
            rows += hasBinaryHeader(row) ? 0 : 1;
            bytes += row.length;
        }
        counter.add(rows, bytes);
        throttle.acquire(bytes);
        return input.isActive();
    }
}
