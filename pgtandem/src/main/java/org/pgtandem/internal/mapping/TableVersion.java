package org.pgtandem.internal.mapping;

import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.internal.pg.catalog.TableName;

/**
 * A source table as it was when some of its rows were written, with what is needed to recognize a masked column.
 * Changes identify their columns by name and not by number, and the catalog may be far ahead of them.
 *
 * @param columns the names of the rows' columns, in their order
 * @param previousColumns the table's columns by number, as the stream last knew them
 * @param knownNames the names that the table's columns are known to have had. Any other name may be one that a masked column
 *     had between two renames
 * @param untraceable the columns that may have been generated from any other column
 */
public record TableVersion(
        long oid,
        TableName name,
        List<String> columns,
        Map<Integer, String> previousColumns,
        Set<String> knownNames,
        Set<String> untraceable) {}
