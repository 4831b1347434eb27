package org.pgtandem.internal.check;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.model.Problem;

/** Checks that later DDL can be recorded on the source. */
final class DdlChecks {
    private final CheckFindings findings;
    private final PgConnection source;
    private final SubscriptionSettings settings;

    DdlChecks(CheckFindings findings, PgConnection source, SubscriptionSettings settings) {
        this.findings = findings;
        this.source = source;
        this.settings = settings;
    }

    void run() {
        boolean captures = settings.capturesDdl() && DdlCapture.isAllowed(source);
        new FootprintChecks(findings, source).checkSource(captures);
        if (!captures && settings.capturesDdl() && !warnOfAllTablesPublications(findings, source)) {
            findings.warning(
                    "our role on the source may not create event triggers, so schema changes are read from its catalog",
                    "They arrive within seconds, but not at their exact place among the rows. So some make pgtandem copy a table again, and a stream gets no DDL events.",
                    "Connect to the source as a superuser to have DDL replicated in commit order.");
        }
    }

    /**
     * Warns of the FOR ALL TABLES publications that prevent DDL from being recorded, and returns whether there are any.
     */
    static boolean warnOfAllTablesPublications(CheckFindings findings, PgConnection source) {
        List<String> publications = DdlCapture.conflictingPublications(source);
        Problem problem = DdlCapture.NO_LOG_TABLE;
        findings.warnOf(
                publications,
                problem.message(),
                problem.detail().orElse(null),
                problem.hint().orElse(null));
        return !publications.isEmpty();
    }
}
