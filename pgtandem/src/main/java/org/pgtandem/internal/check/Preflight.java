package org.pgtandem.internal.check;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.pgtandem.internal.check.inventory.Inventory;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Sequences;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.FullIdentities;
import org.pgtandem.internal.source.dump.AdoptedObjects;
import org.pgtandem.internal.source.dump.PgDump;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.target.store.Upstream;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;

/** Runs all checks for a new or existing subscription in one pass. It changes nothing. */
public final class Preflight {
    private final CommandContext context;
    private final RunOptions options;
    private final SubscriptionSettings settings;
    private final CheckFindings findings = new CheckFindings();

    public Preflight(CommandContext context, RunOptions options) {
        this.context = context;
        this.options = options;
        this.settings = SubscriptionSettings.of(options);
    }

    /** Throws one refusal that lists all the obstacles, unless there are none. */
    public static void refuseIfAny(List<Problem> obstacles) {
        if (obstacles.size() == 1) {
            throw new PgtandemException(PgtandemException.Kind.REFUSED, obstacles.get(0), null);
        }
        if (!obstacles.isEmpty()) {
            throw PgtandemException.refused(
                    "found " + obstacles.size() + " obstacles, and changed nothing:\n"
                            + obstacles.stream()
                                    .map(obstacle -> "- " + obstacle)
                                    .collect(joining("\n")),
                    null,
                    null);
        }
    }

    /** Runs the checks, and hands their connections over to whatever the scope does next. */
    public CheckReport run(Scope scope) {
        Optional<PgConnection> source = findings.connect(scope, context.source());
        Optional<PgConnection> target = findings.connect(scope, context.target());
        check(scope, source, target);
        source.ifPresent(scope::handOver);
        target.ifPresent(scope::handOver);
        return findings;
    }

    private void check(Scope scope, Optional<PgConnection> source, Optional<PgConnection> target) {
        source.ifPresent(connection -> InactiveSlots.warn(findings, connection));
        Optional<StoredSubscription> existing = target.flatMap(connection -> findings.tryGet(
                        "read our state on the target", () -> new SubscriptionStore(connection).find(context.name()))
                .flatMap(found -> found));
        if (!existing.map(StoredSubscription::settings).orElse(settings).onlySequences()) {
            TemporaryFolderCheck.check(findings);
        }
        if (existing.isPresent()) {
            source.ifPresent(connection -> findings.tryCheck(
                    "check the subscription", () -> checkExisting(existing.get(), connection, target.orElseThrow())));
            return;
        }
        if (settings.onlySequences()) {
            checkForSequences(source, target);
            return;
        }
        source.ifPresent(connection -> findings.tryCheck(
                "check the source",
                () -> new ServerChecks(findings, connection).checkSource(scope, context.source(), options.jobs(), 1)));
        target.ifPresent(connection -> findings.tryCheck(
                "check the target",
                () -> new ServerChecks(findings, connection)
                        .checkTarget(options.jobs() + (options.applyJobs() > 1 ? options.applyJobs() : 0))));
        Optional<TableChecks> tables = source.filter(ServerChecks::isSupported)
                .flatMap(connection -> findings.tryGet(
                        "read the source's tables",
                        () -> new TableChecks(
                                findings,
                                connection,
                                settings,
                                Mapping.of(context),
                                options.filters(),
                                target.filter(ServerChecks::isSupported)
                                        .map(other -> AdoptedObjects.find(connection, other))
                                        .orElse(AdoptedObjects.NONE))));
        tables.ifPresent(checks -> findings.tryCheck("check the source's tables", checks::checkSource));
        if (tables.isPresent() && target.isPresent() && ServerChecks.isSupported(target.get())) {
            checkPair(source.orElseThrow(), target.get(), tables.get());
        }
        source.filter(ServerChecks::isSupported)
                .ifPresent(connection -> findings.tryCheck(
                        "check for event triggers", () -> new DdlChecks(findings, connection, settings).run()));
        findings.plan("target: create schema pgtandem, which holds the subscription's state");
    }

    private void checkForSequences(Optional<PgConnection> source, Optional<PgConnection> target) {
        Stream.of(source, target)
                .flatMap(Optional::stream)
                .forEach(connection -> findings.tryCheck(
                        "check the " + connection.side(),
                        () -> new ServerChecks(findings, connection).checkForSequences()));
        if (source.isPresent()
                && target.isPresent()
                && findings.obstacles().isEmpty()
                && areDistinct(source.get(), target.get())) {
            findings.tryCheck(
                    "list the sequences",
                    () -> findings.plan("target: follow "
                            + Sequences.selectedBy(source.get(), new Relations(source.get()), settings.selection())
                                    .size()
                            + " sequences" + (settings.noSchema() ? "" : ", and create those that it lacks")));
        }
        findings.plan("target: create schema pgtandem, which holds the subscription's state");
    }

    private boolean areDistinct(PgConnection source, PgConnection target) {
        boolean same = findings.tryGet(
                        "identify the servers",
                        () -> DatabaseIdentity.of(source).equals(DatabaseIdentity.of(target)))
                .orElse(false);
        if (same) {
            findings.obstacle(
                    "the source and the target are the same database", null, "Point --target at another database.");
        }
        if (!same) {
            findings.tryCheck(
                    "look for a loop", () -> Upstream.findLoop(source, target).ifPresent(findings::obstacle));
        }
        return !same;
    }

    private void checkPair(PgConnection source, PgConnection target, TableChecks tables) {
        if (!areDistinct(source, target)) {
            return;
        }
        findings.tryCheck("compare the databases", () -> new MatchChecks(findings, source, target, settings).run());
        findings.tryCheck("check the target's tables", () -> tables.checkTarget(target));
        if (!settings.noSchema()) {
            findings.tryCheck("try pg_dump", () -> {
                PgDump program = findPgDump(source, target);
                program.requireLogin("pgtandem check");
                findings.plan("target: create the schema, as read by " + program);
            });
        }
    }

    private PgDump findPgDump(PgConnection source, PgConnection target) {
        return PgDump.find(context.pgBin(), context.source().pinnedTo(source), source.major(), target.major());
    }

    /**
     * Warns if no suitable pg_dump is found. This is no obstacle, because a subscription whose schema has been copied
     * runs without pg_dump.
     */
    private void warnOfPgDump(PgConnection source, PgConnection target) {
        try {
            findPgDump(source, target);
        } catch (PgtandemException failure) {
            Problem problem = failure.problem();
            findings.warning(
                    "whatever reads the source's schema, such as `add`, will block: " + problem.message(),
                    problem.detail().orElse(null),
                    problem.hint().orElse(null));
        }
    }

    /**
     * Checks our roles' privileges for an existing subscription. A privilege can be revoked, or row security forced, at
     * any time, and the resulting error tells the user to run {@code check}.
     */
    private void checkPrivileges(StoredSubscription subscription, PgConnection source, PgConnection target) {
        List<StoredTable> tables = subscription.state(target).tables().all();
        List<Long> oids = tables.stream().map(StoredTable::oid).toList();
        Selection.Chosen chosen = subscription.settings().selection().chooseExactly(new Relations(source), oids);
        SourceTableChecks.checkPrivileges(findings, source, oids, chosen);
        new TargetTableChecks(findings, target)
                .checkPrivileges(
                        TargetTables.findAll(
                                        target,
                                        tables.stream()
                                                .map(StoredTable::targetName)
                                                .toList())
                                .values(),
                        Mapping.of(context).targetNames(Sequences.replicatedWith(source, chosen)));
        if (!subscription.settings().noSchema()) {
            new CreationChecks(findings, source, target, subscription.settings()).checkRoles();
            warnOfPgDump(source, target);
        }
    }

    private void checkExisting(StoredSubscription subscription, PgConnection source, PgConnection target) {
        subscription.requireSource(source);
        subscription.settings().requireAgreement(options);
        subscription.requireActive();
        FilterChecks.requireSameFilters(source, subscription.state(target).tables(), options.filters());
        if (subscription.settings().onlySequences()) {
            findings.plan("resume subscription " + Sql.literal(subscription.name()) + ", which has only sequences");
            return;
        }
        if (subscription.settings().capturesDdl()) {
            findings.plan("source: keep the event triggers named pgtandem_*, which record DDL");
        }
        findings.plan("resume subscription " + Sql.literal(subscription.name())
                + ", which has schema pgtandem on both sides, and publication and slot " + subscription.objectName()
                + " on the source");
        Tables.read(source, FullIdentities.originalIdentities(source).keySet())
                .values()
                .forEach(table -> findings.plan("source: keep REPLICA IDENTITY FULL on " + table.name()));
        ServerChecks server = new ServerChecks(findings, source);
        server.checkOutputPlugin();
        server.checkSlotLimits();
        checkPrivileges(subscription, source, target);
        if (subscription.phase() == StoredSubscription.Phase.RUNNING) {
            findings.warnOfOmissions(Inventory.take(new BothSides<>(source, target), subscription)
                    .omissions());
        }
        StandbyChecks.warn(findings, source);
        ContinuityCheck.problem(source, target, subscription).ifPresent(findings::obstacle);
    }
}
