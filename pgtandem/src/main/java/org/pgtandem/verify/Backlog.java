package org.pgtandem.verify;

import java.util.Set;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Scope;
import org.pgtandem.decode.PendingChanges;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The tables that have changes in the stream which the target has not been given. */
final class Backlog {
    static final Backlog NONE = new Backlog(Set.of(), false);

    private static final Logger LOG = LoggerFactory.getLogger(Backlog.class);
    private static final Backlog UNKNOWN = new Backlog(Set.of(), true);

    private final Set<Long> tables;
    private final boolean anything;

    private Backlog(Set<Long> tables, boolean anything) {
        this.tables = tables;
        this.anything = anything;
    }

    /** Reads from a position to the present, and leaves the slot to the run. */
    static Backlog after(Lsn position, Job job, Scope scope) {
        try {
            return PendingChanges.after(position, scope, job.context().source(), job.control(), job.subscription())
                    .map(tables -> new Backlog(tables, false))
                    .orElse(UNKNOWN);
        } catch (DatabaseException | PgtandemException failure) {
            LOG.warn("could not tell which changes wait to be applied: {}", Failures.describe("read them", failure));
            return UNKNOWN;
        }
    }

    boolean mayChange(long table) {
        return anything || tables.contains(table);
    }

    boolean mayChangeSchema() {
        return anything;
    }
}
