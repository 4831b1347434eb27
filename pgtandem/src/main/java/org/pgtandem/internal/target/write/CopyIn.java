package org.pgtandem.internal.target.write;

import org.pgtandem.internal.pg.CopyWriter;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.decode.Tuple;

/** An open COPY into a table. Nothing else can use the connection until the COPY is finished. */
final class CopyIn {
    private final ColumnBinding shape;
    private final CopyWriter output;
    private long rows;

    CopyIn(PgConnection target, ColumnBinding shape) {
        this.shape = shape;
        this.output = new CopyWriter(
                target,
                "COPY " + shape.table.name().sql() + shape.layout.columnList() + " FROM STDIN ("
                        + (shape.binary ? "FORMAT binary" : CopyText.options(target)) + ")");
        if (shape.binary) {
            CopyBinary.writeHeader(output);
        }
    }

    boolean isInto(ColumnBinding other) {
        return shape.equals(other);
    }

    void add(Tuple row) {
        ColumnBinding.requireComplete(row, shape.writtenPlaces);
        if (shape.binary) {
            CopyBinary.writeRow(output, row, shape.writtenPlaces);
        } else {
            CopyText.writeRow(output, row, shape.writtenPlaces);
        }
        rows++;
    }

    long finish() {
        if (shape.binary) {
            CopyBinary.writeTrailer(output);
        }
        if (output.finish() != rows) {
            throw RowCountException.discardedRow();
        }
        return rows;
    }
}
