package org.pgtandem.internal.target.write;

import org.pgtandem.internal.pg.CopyWriter;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.decode.Tuple;

/** An open COPY into a table. Nothing else can use the connection until the COPY is finished. */
final class CopyIn {
    private final ColumnBinding binding;
    private final CopyWriter output;
    private long rows;

    CopyIn(PgConnection target, ColumnBinding binding) {
        this.binding = binding;
        this.output = new CopyWriter(
                target,
                "COPY " + binding.table.name().sql() + binding.layout.columnList() + " FROM STDIN ("
                        + (binding.binary ? "FORMAT binary" : CopyText.options(target)) + ")");
        if (binding.binary) {
            CopyBinary.writeHeader(output);
        }
    }

    boolean isInto(ColumnBinding other) {
        return binding.equals(other);
    }

    void add(Tuple row) {
        ColumnBinding.requireComplete(row, binding.writtenIndexes);
        if (binding.binary) {
            CopyBinary.writeRow(output, row, binding.writtenIndexes);
        } else {
            CopyText.writeRow(output, row, binding.writtenIndexes);
        }
        rows++;
    }

    long finish() {
        if (binding.binary) {
            CopyBinary.writeTrailer(output);
        }
        if (output.finish() != rows) {
            throw RowCountException.discardedRow();
        }
        return rows;
    }
}
