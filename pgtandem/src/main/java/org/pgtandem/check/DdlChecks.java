package org.pgtandem.check;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.pgtandem.connect.Database;
import org.pgtandem.model.Problem;
import org.pgtandem.source.Capture;
import org.pgtandem.state.Settings;

/** Whether later DDL can be recorded on the source and replayed on the target. */
final class DdlChecks {
    /** Neither a database's own privileges nor its owner are part of its schema, so they are not carried. */
    private static final String CREATORS = """
            SELECT rolname FROM pg_roles WHERE rolcanlogin AND NOT rolsuper AND rolname <> current_user
                AND has_database_privilege(oid, current_database(), 'CREATE')
            """;

    private final Findings findings;
    private final Database source;
    private final Settings settings;

    DdlChecks(Findings findings, Database source, Settings settings) {
        this.findings = findings;
        this.source = source;
        this.settings = settings;
    }

    void run(Optional<Database> target) {
        boolean captures = settings.capturesDdl() && Capture.isAllowed(source);
        new FootprintChecks(findings, source).checkSource(captures);
        if (captures) {
            target.filter(unused -> !settings.noOwner()).ifPresent(this::checkCreators);
        } else if (settings.capturesDdl() && !warnOfAllTables(findings, source)) {
            findings.warning(
                    "our role on the source may not create event triggers, so DDL is carried only in part",
                    "New tables, columns and sequences are taken from the catalog. Any other change blocks until it is made on the target too.",
                    "Connect to the source as a superuser to have all DDL carried.");
        }
    }

    /** Returns whether a publication is why DDL cannot be recorded. */
    static boolean warnOfAllTables(Findings findings, Database source) {
        List<String> publications = Capture.publicationsInTheWay(source);
        Problem problem = Capture.NO_LOG_TABLE;
        findings.warnOf(
                publications,
                problem.message(),
                problem.detail().orElse(null),
                problem.hint().orElse(null));
        return !publications.isEmpty();
    }

    private void checkCreators(Database target) {
        List<String> lacking = new ArrayList<>(source.texts(CREATORS));
        lacking.removeAll(target.texts(
                "SELECT rolname FROM pg_roles WHERE has_database_privilege(oid, current_database(), 'CREATE')"));
        String owner =
                source.text("SELECT pg_get_userbyid(datdba) FROM pg_database WHERE datname = current_database()");
        boolean ownerExists = target.holds("SELECT true FROM pg_roles WHERE rolname = ?::name", owner);
        findings.warnOf(
                lacking,
                "these roles may create schemas in the source database but not in the target",
                "DDL is replayed as the role that ran it, and blocks if that role lacks a privilege on the target.",
                (ownerExists ? "Give" : "Once `run` has created the roles, give")
                        + " the target database the source's grants, and its owner: "
                        + target.text(
                                "SELECT format('ALTER DATABASE %I OWNER TO %I;', current_database(), ?::text)", owner));
    }
}
