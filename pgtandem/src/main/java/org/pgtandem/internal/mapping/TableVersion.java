package org.pgtandem.internal.mapping;

import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.internal.pg.catalog.TableName;

/**
 * A source table as some of its rows describe it, with what helps to recognize a masked column among its columns. Changes
 * name their columns and do not number them, and the catalog may be far ahead of them.
 *
 * @param columns the names of the rows' columns, in their order
 * @param earlier the table's columns by number, as the stream last knew them
 * @param known the names that its columns are known to have had; any other may be that of a masked column in between
 * @param untraceable the columns that may have been generated from any other
 */
public record TableVersion(
        long oid,
        TableName name,
        List<String> columns,
        Map<Integer, String> earlier,
        Set<String> known,
        Set<String> untraceable) {}
