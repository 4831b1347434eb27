package org.pgtandem.internal.check;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.model.Problem;

/** Checks that later DDL can be recorded on the source and replayed on the target. */
final class DdlChecks {
    /**
     * Lists the ordinary roles that may create schemas in the database. They may lack that privilege on the target,
     * because a database's grants and owner are not part of its schema and are not copied with it.
     */
    private static final String SCHEMA_CREATORS = """
            SELECT rolname FROM pg_roles WHERE rolcanlogin AND NOT rolsuper AND rolname <> current_user
                AND has_database_privilege(oid, current_database(), 'CREATE')
            """;

    private final CheckFindings findings;
    private final PgConnection source;
    private final SubscriptionSettings settings;

    DdlChecks(CheckFindings findings, PgConnection source, SubscriptionSettings settings) {
        this.findings = findings;
        this.source = source;
        this.settings = settings;
    }

    void run(Optional<PgConnection> target) {
        boolean captures = settings.capturesDdl() && DdlCapture.isAllowed(source);
        new FootprintChecks(findings, source).checkSource(captures);
        if (captures) {
            target.filter(unused -> !settings.noOwner()).ifPresent(this::checkSchemaCreators);
        } else if (settings.capturesDdl() && !warnOfAllTablesPublications(findings, source)) {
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

    private void checkSchemaCreators(PgConnection target) {
        List<String> lacking = new ArrayList<>(source.queryStrings(SCHEMA_CREATORS));
        lacking.removeAll(target.queryStrings(
                "SELECT rolname FROM pg_roles WHERE has_database_privilege(oid, current_database(), 'CREATE')"));
        String owner = source.queryString(
                "SELECT pg_get_userbyid(datdba) FROM pg_database WHERE datname = current_database()");
        boolean ownerExists = target.queryBoolean("SELECT true FROM pg_roles WHERE rolname = ?::name", owner);
        findings.warnOf(
                lacking,
                "these roles may create schemas in the source database but not in the target",
                "DDL is replayed as the role that ran it, and blocks if that role lacks a privilege on the target.",
                (ownerExists ? "Give" : "Once `run` has created the roles, give")
                        + " the target database the source's grants, and its owner: "
                        + target.queryString(
                                "SELECT format('ALTER DATABASE %I OWNER TO %I;', current_database(), ?::text)", owner));
    }
}
