package org.pgtandem.internal.target.extension;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.Problem;

/** Predicts, for {@code check}, what {@link ExtensionData} will copy and what it will not. */
public final class ExtensionForecast {
    private static final String KNOWN_DIFFERENCE =
            "`wait` and `cutover` refuse while they differ, until `pgtandem skip` accepts that.";
    private static final String CRON_DATABASE = "SELECT setting FROM pg_settings WHERE name = 'cron.database_name'";

    private final PgConnection source;
    private final PgConnection target;
    private final List<ExtensionRelation> selected;
    private final List<ExtensionRelation> unselected;
    private final List<RelationPair> installed;

    /**
     * Reads the extensions' relations on both sides.
     *
     * @param adopted the relations that were added to an extension with ALTER EXTENSION, and are replicated as user
     *     tables
     */
    public ExtensionForecast(PgConnection source, PgConnection target, Selection selection, Set<Long> adopted) {
        this.source = source;
        this.target = target;
        this.selected = RelationPair.selected(source, selection, adopted);
        this.unselected = new ArrayList<>(RelationPair.selected(source, new Selection(List.of(), List.of()), adopted));
        this.unselected.removeIf(each -> selected.stream().anyMatch(other -> other.oid() == each.oid()));
        this.installed = RelationPair.selected(source, target, selection, adopted);
    }

    public List<String> plan() {
        List<String> plan = new ArrayList<>();
        List<TableName> copied =
                names(selected, each -> !each.isSequence() && each.readable() && !each.isServerBound());
        if (!copied.isEmpty()) {
            plan.add("target: copy the rows of these extensions' tables, now and whenever they differ: "
                    + Lists.abbreviate(copied));
        }
        if (copied.contains(CronJobs.JOBS)) {
            plan.add(
                    "target: keep pg_cron's jobs inactive; a cutover activates them there, and deactivates the source's");
        }
        if (selected.stream().anyMatch(PartmanMaintenance::isConfigTable)) {
            plan.add("target: keep pg_partman's automatic maintenance off, until a cutover or drop");
        }
        return plan;
    }

    public List<Problem> warnings() {
        List<Problem> warnings = new ArrayList<>();
        warn(
                warnings,
                names(unselected, each -> !each.isSequence()),
                "these extensions' tables are not selected, so the target has only the rows that its extensions make",
                null,
                "Select those that the replicated tables need, such as spatial_ref_sys.");
        warn(
                warnings,
                names(selected, each -> !each.readable() && !each.isEmpty(source)),
                "our role may not read all of these extensions' tables or sequences on the source, so they are not copied",
                KNOWN_DIFFERENCE,
                "Grant it SELECT on them, and BYPASSRLS for pg_cron's.");
        warn(
                warnings,
                names(selected, each -> !each.isSequence() && each.isServerBound()),
                "the rows of these extensions' tables belong to one server, and are not copied",
                KNOWN_DIFFERENCE,
                "Set those extensions up on the target as their guides say.");
        warn(
                warnings,
                installed.stream()
                        .filter(each -> each.copy()
                                .filter(copy -> !copy.readable() || !copy.writable())
                                .isPresent())
                        .map(RelationPair::name)
                        .toList(),
                "our role may not write to these extensions' tables or sequences on the target, so they are not copied",
                KNOWN_DIFFERENCE,
                "Grant it SELECT, INSERT, UPDATE and DELETE on them.");
        if (selected.stream().anyMatch(each -> each.is("pg_cron", CronJobs.JOBS.name()) && each.readable())) {
            CronJobs jobs = new CronJobs(source);
            warn(
                    warnings,
                    jobs.describeJobsForOtherDatabases(),
                    "pg_cron's jobs for other databases are not copied, and continue to run on the source's server",
                    KNOWN_DIFFERENCE,
                    "Schedule them on the target's server when their databases move.");
            warn(
                    warnings,
                    jobs.describeJobsForOtherServers(),
                    "these jobs of pg_cron's name a host or port that may not be the source's, and will connect there after a cutover too",
                    null,
                    "If that is the source, set their nodename to localhost and their nodeport to its port.");
        }
        source.queryFirst(CRON_DATABASE + " AND setting <> current_database()", row -> row.text(1))
                .ifPresent(name -> warnings.add(Problem.of(
                        "the source's server keeps pg_cron's jobs in database " + name
                                + ", so any for this database are not copied",
                        null,
                        "At the cutover, unschedule them there and schedule them on the target's server.")));
        return warnings;
    }

    /**
     * Returns an obstacle if pg_cron cannot be created on the target. It can exist in only one database of a server,
     * and only a privileged role can see which, so for other roles nothing is reported.
     */
    public Optional<Problem> obstacle() {
        String isInstalled = "SELECT true FROM pg_extension WHERE extname = 'pg_cron'";
        if (!source.queryBoolean(isInstalled)
                || target.queryBoolean(isInstalled)
                || !target.queryBoolean(
                        "SELECT pg_has_role('pg_read_all_settings', 'USAGE') FROM pg_available_extensions WHERE name = 'pg_cron'")) {
            return Optional.empty();
        }
        String database = target.queryString("SELECT current_database()");
        return target.queryStrings(CRON_DATABASE).contains(database)
                ? Optional.empty()
                : Optional.of(Problem.of(
                        "extension pg_cron cannot be created on the target",
                        "Its server must load pg_cron for this database.",
                        "Add pg_cron to shared_preload_libraries there, set cron.database_name to " + database
                                + ", and restart it."));
    }

    private static List<TableName> names(List<ExtensionRelation> relations, Predicate<ExtensionRelation> which) {
        return relations.stream().filter(which).map(ExtensionRelation::name).toList();
    }

    private static void warn(
            List<Problem> warnings, List<?> items, String message, @Nullable String detail, String hint) {
        if (!items.isEmpty()) {
            warnings.add(Problem.of(message + ": " + Lists.abbreviate(items), detail, hint));
        }
    }
}
