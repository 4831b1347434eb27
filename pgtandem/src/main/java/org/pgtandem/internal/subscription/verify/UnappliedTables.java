package org.pgtandem.internal.subscription.verify;

import java.util.Set;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.subscription.parking.PendingChanges;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The tables that have changes in the stream which the target has not applied yet. */
final class UnappliedTables {
    static final UnappliedTables NONE = new UnappliedTables(Set.of(), false);

    private static final Logger LOG = LoggerFactory.getLogger(UnappliedTables.class);
    private static final UnappliedTables UNKNOWN = new UnappliedTables(Set.of(), true);

    private final Set<Long> tables;
    private final boolean unknown;

    private UnappliedTables(Set<Long> tables, boolean unknown) {
        this.tables = tables;
        this.unknown = unknown;
    }

    /**
     * Finds the tables that were changed after a position, without advancing the slot. If that is not possible, every
     * table counts as changed.
     */
    static UnappliedTables after(Lsn position, VerifyContext verify, Scope scope) {
        try {
            return PendingChanges.tablesChangedAfter(
                            position, scope, verify.context().source(), verify.control(), verify.subscription())
                    .map(tables -> new UnappliedTables(tables, false))
                    .orElse(UNKNOWN);
        } catch (DatabaseException | PgtandemException failure) {
            LOG.warn("could not tell which changes wait to be applied: {}", Failures.describe("read them", failure));
            return UNKNOWN;
        }
    }

    boolean mayChange(long table) {
        return unknown || tables.contains(table);
    }

    boolean mayChangeSchema() {
        return unknown;
    }
}
