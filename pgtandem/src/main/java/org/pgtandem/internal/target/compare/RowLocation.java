package org.pgtandem.internal.target.compare;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.Row;

/**
 * The physical location of a row version. It is valid while a snapshot sees that version and the table is not
 * rewritten.
 *
 * @param tableOid the OID of the row's table or partition
 * @param packedCtid the row's ctid, packed as the page number followed by 16 bits for the item number
 */
public record RowLocation(long tableOid, long packedCtid) {
    /** Reads a tableoid and a ctid. */
    public static RowLocation read(Row row, int column) {
        String ctid = row.text(column + 1);
        int comma = ctid.indexOf(',');
        return new RowLocation(
                row.number(column),
                Long.parseLong(ctid, 1, comma, 10) << 16 | Long.parseLong(ctid, comma + 1, ctid.length() - 1, 10));
    }

    /** Returns an SQL condition that selects exactly these rows. */
    public static String condition(List<RowLocation> locations) {
        Map<Long, String> byTable = locations.stream()
                .collect(Collectors.groupingBy(
                        RowLocation::tableOid, Collectors.mapping(RowLocation::quotedCtid, joining(","))));
        return byTable.entrySet().stream()
                .map(entry ->
                        "tableoid = '" + entry.getKey() + "'::oid AND ctid = ANY ('{" + entry.getValue() + "}'::tid[])")
                .reduce((one, other) -> one + " OR " + other)
                .map(any -> "(" + any + ")")
                .orElse("false");
    }

    private String quotedCtid() {
        return "\"(" + (packedCtid >>> 16) + "," + (packedCtid & 0xFFFF) + ")\"";
    }
}
