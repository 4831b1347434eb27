package org.pgtandem.copy;

import static java.util.Objects.requireNonNull;

import java.sql.SQLException;
import java.util.Map;
import org.pgtandem.batch.CopyText;
import org.pgtandem.catalog.Column;
import org.pgtandem.catalog.Layout;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.BinaryType;
import org.pgtandem.connect.CopyWriter;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Sql;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.postgresql.copy.CopyOut;

/** Moves one table's rows from a COPY on the source to a COPY on the target, without looking at them. */
final class RowPump {

    private final Table from;
    private final Layout layout;
    private final String filter;
    private final boolean sameSimpleTypes;
    private final CopyProgress.Counter counter;

    RowPump(Definitions definitions, CopyProgress.Counter counter) {
        this.from = definitions.source();
        this.layout = definitions.layout();
        this.filter = definitions.condition();
        this.counter = counter;
        Map<String, Column> sourceColumns = from.columnsByName();
        Map<String, Column> targetColumns = definitions.target().columnsByName();
        this.sameSimpleTypes = layout.written().stream().allMatch(name -> {
            Column column = requireNonNull(sourceColumns.get(name));
            return BinaryType.named(column.type()).isPresent()
                    && column.typeOid()
                            == requireNonNull(targetColumns.get(name)).typeOid();
        });
    }

    /**
     * @param freeze whether the destination was truncated in this transaction; its rows are then written once, and not
     *     again by the first reader and the first vacuum
     * @return the number of rows
     */
    long copy(Worker worker, String condition, TableName destination, boolean freeze) {
        Database source = worker.source();
        // Text in binary form would be converted to the connection's encoding and back.
        String options =
                sameSimpleTypes && source.encoding().equals("UTF8") ? "FORMAT binary" : CopyText.options(source);
        String query = "SELECT " + Sql.identifiers(layout.written()) + " FROM " + from.rows() + " WHERE (" + filter
                + ") AND " + condition;
        CopyOut input = source.call(
                () -> source.driver().getCopyAPI().copyOut("COPY (" + query + ") TO STDOUT (" + options + ")"));
        CopyWriter output = new CopyWriter(
                worker.target(),
                "COPY " + destination.sql() + layout.columnList() + " FROM STDIN (" + options
                        + (freeze ? ", FREEZE)" : ")"));
        while (source.call(() -> pumpSome(input, output))) {
            Worker.requireNotCancelled();
        }
        long written = output.finish();
        if (written != input.getHandledRowCount()) {
            throw PgtandemException.blocked(Problem.of(
                    "the target took only " + written + " of " + input.getHandledRowCount() + " rows of "
                            + layout.name(),
                    "A trigger that is enabled for replicas discards rows.",
                    "Disable that trigger on the target."));
        }
        return written;
    }

    /** Returns whether there are more rows. */
    private boolean pumpSome(CopyOut input, CopyWriter output) throws SQLException {
        long rows = 0;
        long bytes = 0;
        byte[] row = input.readFromCopy();
        for (; row != null; row = bytes < 1 << 20 ? input.readFromCopy() : null) {
            output.write(row, 0, row.length);
            rows++;
            bytes += row.length;
        }
        counter.rows().addAndGet(rows);
        counter.bytes().addAndGet(bytes);
        return input.isActive();
    }
}
