package org.pgtandem.internal.stream.format;

import java.io.IOException;
import org.pgtandem.output.Change;
import org.pgtandem.output.Values;

/** Writes what follows the table's name in an entry for a row. */
interface Wal2JsonTable {
    void write(JsonOutput json, Change change) throws IOException;

    static boolean hasOldKey(Change change) {
        return change.kind() == Change.Kind.UPDATE || change.kind() == Change.Kind.DELETE;
    }

    /**
     * Returns the row that has the old key. That is the new row for an update that leaves the key unchanged, since the
     * source then sends no old row.
     */
    static Values oldKey(Change change) {
        return (change.before().isPresent() ? change.before() : change.after()).orElseThrow();
    }
}
