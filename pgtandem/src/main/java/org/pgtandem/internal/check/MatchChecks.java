package org.pgtandem.internal.check;

import java.util.Objects;
import java.util.function.Function;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.HashPartitions;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.target.globals.PublicSchema;
import org.pgtandem.internal.target.store.SubscriptionSettings;

/**
 * Checks that the target is compatible with the source: its version, encoding, locale and settings, and whether it can
 * take the source's schema.
 */
final class MatchChecks {
    /**
     * Reads the database's locale and collation version. The columns of {@code pg_database} differ between major
     * versions, so they are read through JSON, where a missing one is null.
     */
    private static final String LOCALE = """
            SELECT concat_ws(', ', 'collate ' || datcollate, 'ctype ' || datctype, 'provider ' || nullif(row ->> 'datlocprovider', 'c'),
                             'locale ' || coalesce(row ->> 'datlocale', row ->> 'daticulocale')), row ->> 'datcollversion'
            FROM pg_database d, to_jsonb(d) row WHERE datname = current_database()
            """;

    private static final String DATABASE_SETTINGS = """
            SELECT concat(CASE WHEN setrole <> 0 THEN 'for ' || setrole::regrole || ' ' END, split_part(unnest(setconfig), '=', 1)) FROM pg_db_role_setting
            JOIN pg_database d ON d.oid = setdatabase WHERE datname = current_database() ORDER BY 1
            """;

    private final CheckFindings findings;
    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionSettings settings;

    MatchChecks(CheckFindings findings, PgConnection source, PgConnection target, SubscriptionSettings settings) {
        this.findings = findings;
        this.source = source;
        this.target = target;
        this.settings = settings;
    }

    void run() {
        if (target.major() < source.major()) {
            findings.obstacle(
                    "the target (PostgreSQL " + target.major() + ") is older than the source (" + source.major() + ")",
                    null,
                    "Use a target of version " + source.major() + " or later.");
        }
        if (!source.encoding().equals(target.encoding())) {
            findings.obstacle(
                    "the source's encoding is " + source.encoding() + " and the target's is " + target.encoding(),
                    "A conversion can change or refuse values.",
                    "Create the target with CREATE DATABASE ... TEMPLATE template0 ENCODING "
                            + Sql.literal(source.encoding()) + ".");
        }
        checkLocale();
        new SettingChecks(findings, source, target).run();
        checkDatabaseOwnerAndSettings();
        Selection.Chosen chosen = settings.selection().apply(new Relations(source));
        new CodeChecks(findings, source, target, settings).run(chosen);
        if (!settings.noSchema()) {
            HashPartitions.problem(source, chosen.tableOids()).ifPresent(findings::obstacle);
            new CreationChecks(findings, source, target, settings).run();
            new VersionChecks(findings, source, target).run();
            checkPublicSchema();
        }
    }

    private void checkPublicSchema() {
        PublicSchema schema = new PublicSchema(source, target, settings);
        if (schema.isToBeDropped()) {
            findings.plan("target: drop schema public if it is empty, since the source has none");
        }
        schema.changes().forEach(change -> findings.plan("target: make schema public like the source's: " + change));
        findings.warnOf(
                schema.remainingDifferences(),
                "schema public stays as it is for the target's other users",
                "The owners of the source's objects in it are granted what PUBLIC has on the source.",
                "Grant that to any other role that needs it.");
    }

    private void checkLocale() {
        Function<PgConnection, String[]> read = connection -> connection
                .query(LOCALE, row -> new String[] {row.text(1), Objects.toString(row.textOrNull(2), "")})
                .get(0);
        String[] ofSource = read.apply(source);
        String[] ofTarget = read.apply(target);
        String effect = "Text may sort differently, and fall into other partitions or generate other values.";
        if (!ofSource[0].equals(ofTarget[0])) {
            findings.warning(
                    "the source's collation is (" + ofSource[0] + ") and the target's is (" + ofTarget[0] + ")",
                    effect,
                    "Create the target with the source's locale, unless the change is meant.");
        } else if (!ofSource[1].isEmpty() && !ofSource[1].equals(ofTarget[1])) {
            findings.warning(
                    "the collation's version is " + ofSource[1] + " on the source and " + ofTarget[1]
                            + " on the target",
                    effect,
                    null);
        }
    }

    private void checkDatabaseOwnerAndSettings() {
        String owner = "SELECT datdba::regrole::text FROM pg_database WHERE datname = current_database()";
        if (!source.queryString(owner).equals(target.queryString(owner))) {
            findings.warning(
                    "the source database belongs to " + source.queryString(owner) + " and the target to "
                            + target.queryString(owner),
                    "Only `cutover` copies the database's owner, and only to a database that has no other users.",
                    "Use ALTER DATABASE ... OWNER TO on the target if it should be the same.");
        }
        findings.warnOf(
                source.queryStrings(DATABASE_SETTINGS),
                "the source database's own settings are not replicated",
                "`cutover` copies them, unless the target has other users.",
                "Set them with ALTER DATABASE or ALTER ROLE on the target before applications use it.");
    }
}
