package org.pgtandem.internal.target.compare;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.Row;

/**
 * Where a row's version lies, which holds for as long as a snapshot sees it and its table is not rewritten.
 *
 * @param part the OID of its table or partition
 * @param slot its ctid: the page, and 16 bits for the item
 */
public record RowLocation(long part, long slot) {
    /** Reads a tableoid and a ctid. */
    public static RowLocation read(Row row, int column) {
        String ctid = row.text(column + 1);
        int comma = ctid.indexOf(',');
        return new RowLocation(
                row.number(column),
                Long.parseLong(ctid, 1, comma, 10) << 16 | Long.parseLong(ctid, comma + 1, ctid.length() - 1, 10));
    }

    /** Picks exactly these rows. */
    public static String condition(List<RowLocation> places) {
        Map<Long, String> byPart = places.stream()
                .collect(Collectors.groupingBy(
                        RowLocation::part, Collectors.mapping(RowLocation::quotedCtid, joining(","))));
        return byPart.entrySet().stream()
                .map(entry ->
                        "tableoid = '" + entry.getKey() + "'::oid AND ctid = ANY ('{" + entry.getValue() + "}'::tid[])")
                .reduce((one, other) -> one + " OR " + other)
                .map(any -> "(" + any + ")")
                .orElse("false");
    }

    private String quotedCtid() {
        return "\"(" + (slot >>> 16) + "," + (slot & 0xFFFF) + ")\"";
    }
}
