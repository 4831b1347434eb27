package org.pgtandem.check;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.pgtandem.catalog.Relation;
import org.pgtandem.catalog.Relations;
import org.pgtandem.catalog.Selection;
import org.pgtandem.catalog.Sequences;
import org.pgtandem.catalog.ServerIdentity;
import org.pgtandem.catalog.Tables;
import org.pgtandem.connect.Both;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Scope;
import org.pgtandem.connect.Sql;
import org.pgtandem.inventory.Inventory;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.schema.AdoptedObjects;
import org.pgtandem.schema.PgDump;
import org.pgtandem.source.Continuity;
import org.pgtandem.source.FullIdentities;
import org.pgtandem.state.Context;
import org.pgtandem.state.Settings;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.StoredTable;
import org.pgtandem.state.SubscriptionStore;
import org.pgtandem.state.TableStore;
import org.pgtandem.state.Upstream;

/** Runs all checks in one pass. It changes nothing. */
public final class Preflight {
    private final Context context;
    private final RunOptions options;
    private final Settings settings;
    private final Findings findings = new Findings();

    public Preflight(Context context, RunOptions options) {
        this.context = context;
        this.options = options;
        this.settings = Settings.of(options);
    }

    /** Refuses with all obstacles at once, if there are any. */
    public static void refuse(List<Problem> obstacles) {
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

    public CheckReport run(Scope scope) {
        Optional<Database> source = findings.connect(scope, context.source());
        Optional<Database> target = findings.connect(scope, context.target());
        source.ifPresent(database -> ForgottenSlots.warn(findings, database));
        Optional<StoredSubscription> existing = target.flatMap(database -> findings.attemptFor(
                        "read our state on the target", () -> new SubscriptionStore(database).find(context.name()))
                .flatMap(found -> found));
        if (!existing.map(StoredSubscription::settings).orElse(settings).onlySequences()) {
            TemporaryFolder.check(findings);
        }
        if (existing.isPresent()) {
            source.ifPresent(database -> findings.attempt(
                    "check the subscription", () -> checkExisting(existing.get(), database, target.orElseThrow())));
            return findings;
        }
        if (settings.onlySequences()) {
            checkForSequences(source, target);
            return findings;
        }
        source.ifPresent(database -> findings.attempt(
                "check the source",
                () -> new ServerChecks(findings, database).checkSource(scope, context.source(), options.jobs(), 1)));
        target.ifPresent(database -> findings.attempt(
                "check the target",
                () -> new ServerChecks(findings, database)
                        .checkTarget(options.jobs() + (options.applyJobs() > 1 ? options.applyJobs() : 0))));
        Optional<TableChecks> tables = source.filter(ServerChecks::isSupported)
                .flatMap(database -> findings.attemptFor(
                        "read the source's tables",
                        () -> new TableChecks(
                                findings,
                                database,
                                settings,
                                options.filters(),
                                target.filter(ServerChecks::isSupported)
                                        .map(other -> AdoptedObjects.find(database, other))
                                        .orElse(AdoptedObjects.NONE))));
        tables.ifPresent(checks -> findings.attempt("check the source's tables", checks::checkSource));
        if (tables.isPresent() && target.isPresent() && ServerChecks.isSupported(target.get())) {
            checkPair(source.orElseThrow(), target.get(), tables.get());
        }
        source.filter(ServerChecks::isSupported)
                .ifPresent(database -> findings.attempt(
                        "check for event triggers", () -> new DdlChecks(findings, database, settings).run(target)));
        findings.plan("target: create schema pgtandem, which holds the subscription's state");
        return findings;
    }

    private void checkForSequences(Optional<Database> source, Optional<Database> target) {
        Stream.of(source, target)
                .flatMap(Optional::stream)
                .forEach(database -> findings.attempt(
                        "check the " + database.side(),
                        () -> new ServerChecks(findings, database).checkForSequences()));
        if (source.isPresent()
                && target.isPresent()
                && findings.obstacles().isEmpty()
                && areDistinct(source.get(), target.get())) {
            findings.attempt(
                    "list the sequences",
                    () -> findings.plan("target: follow "
                            + Sequences.selectedBy(source.get(), new Relations(source.get()), settings.selection())
                                    .size()
                            + " sequences" + (settings.noSchema() ? "" : ", and create those that it lacks")));
        }
        findings.plan("target: create schema pgtandem, which holds the subscription's state");
    }

    private boolean areDistinct(Database source, Database target) {
        boolean same = findings.attemptFor(
                        "identify the servers", () -> ServerIdentity.of(source).equals(ServerIdentity.of(target)))
                .orElse(false);
        if (same) {
            findings.obstacle(
                    "the source and the target are the same database", null, "Point --target at another database.");
        }
        if (!same) {
            findings.attempt(
                    "look for a loop", () -> Upstream.loop(source, target).ifPresent(findings::obstacle));
        }
        return !same;
    }

    private void checkPair(Database source, Database target, TableChecks tables) {
        if (!areDistinct(source, target)) {
            return;
        }
        findings.attempt("compare the databases", () -> new MatchChecks(findings, source, target, settings).run());
        findings.attempt("check the target's tables", () -> tables.checkTarget(target));
        if (!settings.noSchema()) {
            findings.attempt("try pg_dump", () -> {
                PgDump program = findPgDump(source, target);
                program.requireLogin("pgtandem check");
                findings.plan("target: create the schema, as read by " + program);
            });
        }
    }

    private PgDump findPgDump(Database source, Database target) {
        return PgDump.find(context.pgBin(), context.source().pinnedTo(source), source.major(), target.major());
    }

    /** A subscription that has its schema runs without pg_dump. */
    private void warnOfPgDump(Database source, Database target) {
        try {
            findPgDump(source, target);
        } catch (PgtandemException unfit) {
            Problem problem = unfit.problem();
            findings.warning(
                    "whatever reads the source's schema, such as `add`, will block: " + problem.message(),
                    problem.detail().orElse(null),
                    problem.hint().orElse(null));
        }
    }

    /** An error about a privilege sends people here, and one can be revoked, or row security forced, at any time. */
    private void checkPrivileges(StoredSubscription subscription, Database source, Database target) {
        List<StoredTable> tables = new TableStore(target, subscription.id()).all();
        List<Long> oids = tables.stream().map(StoredTable::oid).toList();
        Selection.Chosen chosen = subscription.settings().selection().exactly(new Relations(source), oids);
        SourceTableChecks.checkPrivileges(findings, source, oids, chosen);
        new TargetTableChecks(findings, target)
                .checkPrivileges(
                        Tables.named(
                                        target,
                                        tables.stream().map(StoredTable::name).toList())
                                .values(),
                        Sequences.belongingTo(source, chosen).stream()
                                .map(Relation::name)
                                .toList());
        if (!subscription.settings().noSchema()) {
            new CreationChecks(findings, source, target, subscription.settings()).checkRoles();
            warnOfPgDump(source, target);
        }
    }

    private void checkExisting(StoredSubscription subscription, Database source, Database target) {
        subscription.requireSource(source);
        subscription.settings().requireAgreement(options);
        subscription.requireActive();
        FilterChecks.requireAgreement(source, new TableStore(target, subscription.id()), options.filters());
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
        Tables.read(source, FullIdentities.originals(source).keySet())
                .values()
                .forEach(table -> findings.plan("source: keep REPLICA IDENTITY FULL on " + table.name()));
        ServerChecks server = new ServerChecks(findings, source);
        server.checkOutputPlugin();
        server.checkSlotLimits();
        checkPrivileges(subscription, source, target);
        if (subscription.phase() == StoredSubscription.Phase.RUNNING) {
            findings.warnOfOmissions(
                    Inventory.take(new Both<>(source, target), subscription).omissions());
        }
        StandbyChecks.warn(findings, source);
        Continuity.problemOfTarget(source, target, subscription).ifPresent(findings::obstacle);
    }
}
