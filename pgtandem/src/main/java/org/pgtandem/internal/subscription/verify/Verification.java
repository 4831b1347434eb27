package org.pgtandem.internal.subscription.verify;

import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.pgtandem.internal.check.Preflight;
import org.pgtandem.internal.pg.BlockerTerminator;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.EffectiveSettings;
import org.pgtandem.internal.pg.catalog.NamePattern;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.runtime.WatchThread;
import org.pgtandem.internal.subscription.command.TableArguments;
import org.pgtandem.internal.target.compare.HashedRows;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.RandomIds;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.model.VerifyReport;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The {@code verify} command. It runs in any process, and communicates with {@code run} only through the target.
 *
 * <p>The calling thread leads the comparison, and the threads of a {@link ReaderPool} read the rows. One more thread
 * for each side ends those of our sessions whose locks another session waits for: on the source that is the
 * application's DDL, and on the target the applier's.
 */
public final class Verification {
    private static final Logger LOG = LoggerFactory.getLogger(Verification.class);
    private static final String NAME = "pgtandem verify";
    private static final Duration RUN_RESTART_TIMEOUT = Duration.ofSeconds(2);

    private final Scope scope;
    private final VerifyContext verify;
    private final VerifyFindings findings = new VerifyFindings();

    public Verification(CommandContext context, VerifyOptions options, Scope scope) {
        this(context, options, scope, false);
    }

    private Verification(CommandContext context, VerifyOptions options, Scope scope, boolean forCutover) {
        PgConnection control = scope.open(context.target(), NAME);
        this.scope = scope;
        StoredSubscription subscription = new SubscriptionStore(control).require(context.name());
        PgConnection source = scope.open(context.source(), NAME);
        EffectiveSettings settings = EffectiveSettings.read(source);
        scope.handOver(source);
        this.verify = new VerifyContext(
                context.withSourceSettings(settings),
                subscription,
                options,
                control,
                NAME + " " + RandomIds.next(),
                forCutover);
    }

    static Verification forCutover(CommandContext context, VerifyOptions options, Scope scope) {
        return new Verification(context, options, scope, true);
    }

    public VerifyReport run() {
        compare();
        return new KnownDifferences(verify, findings).withAcceptedMarked(findings.report());
    }

    private void compare() {
        PgConnection source = scope.open(verify.context().source(), NAME);
        checkPreconditions(source);
        chooseSubjects(source);
        scope.handOver(source);
        Stream.of(verify.context().source(), verify.context().target())
                .forEach(side -> WatchThread.start(scope, "verify-blockers", side, this::terminateBlockingReaders));
        ComparisonRounds rounds = new ComparisonRounds(verify, scope, findings);
        Optional<NotApplyingReason> notApplying = rounds.runUntilDecided();
        if (verify.options().repair()) {
            new Repair(verify, scope, findings, rounds).run(notApplying);
            return;
        }
        List<Verdict> behind = findings.all()
                .filter(verdict -> verdict.hasOutcome(Comparison.Outcome.BEHIND))
                .toList();
        if (!behind.isEmpty()
                && notApplying
                        .filter(why -> why.cause() == NotApplyingReason.Cause.NO_RUN)
                        .isPresent()
                && new RunWatch(verify).awaitRun(RUN_RESTART_TIMEOUT)) {
            behind.forEach(Verdict::reopen);
            notApplying = rounds.runUntilDecided();
        }
        notApplying.ifPresent(why -> LOG.warn("the two sides were compared as they are, since {}", why));
    }

    private void checkPreconditions(PgConnection source) {
        StoredSubscription subscription = verify.subscription();
        if (verify.options().repair() || subscription.phase() != StoredSubscription.Phase.CUT_OVER) {
            subscription.requireActive();
        }
        String named = "subscription " + Sql.literal(subscription.name());
        if (subscription.phase() == StoredSubscription.Phase.CREATING
                && !verify.settings().onlySequences()) {
            throw PgtandemException.refused(named + " has no list of tables yet", null, "Run `pgtandem wait` first.");
        }
        if (verify.options().repair() && subscription.paused()) {
            throw PgtandemException.refused(
                    named + " is paused, so no table may change",
                    null,
                    "Run `pgtandem resume`, or leave out --repair.");
        }
        if (verify.options().repair()) {
            verify.requireNoCutover();
        }
        subscription.requireSource(source);
        if (!HashedRows.areComparable(new BothSides<>(source, verify.control()))) {
            throw PgtandemException.refused(
                    "the source and the target hash equal values differently",
                    "Their processors have different byte orders.",
                    null);
        }
    }

    private void chooseSubjects(PgConnection source) {
        if (verify.forCutover() && verify.options().tables().isEmpty()) {
            findings.add(Comparison.Subject.SCHEMA);
            return;
        }
        Map<Long, TableName> members = verify.state().requests().tablesAfterPendingRequests();
        if (!verify.options().tables().isEmpty()) {
            chooseNamed(new Relations(source), members);
            findings.leaveOut("all but the rows of the tables that were named");
            return;
        }
        members.forEach(findings::addTable);
        findings.add(Comparison.Subject.SEQUENCES);
        if (verify.settings().onlySequences()) {
            findings.leaveOut("all but the sequences, since the subscription has only those");
            return;
        }
        if (verify.settings().noSchema()) {
            findings.leaveOut("definitions, since the target has its own schema (--no-schema)");
        } else {
            findings.add(Comparison.Subject.SCHEMA);
        }
        if (verify.settings().includes().isEmpty()) {
            findings.add(Comparison.Subject.LARGE_OBJECTS);
        }
        findings.leaveOut("roles, and the database's own settings");
    }

    private void chooseNamed(Relations relations, Map<Long, TableName> members) {
        Map<Long, TableName> comparable = new LinkedHashMap<>(members);
        relations.all().stream()
                .filter(relation -> relation.kind() == 'm')
                .forEach(view -> comparable.put(view.oid(), view.name()));
        TableArguments names = new TableArguments(relations, comparable);
        // A pattern such as 'sales.*' selects only tables. A materialized view must be named without wildcards.
        for (String name : verify.options().tables()) {
            names.members(List.of(name), true).forEach((oid, found) -> {
                if (members.containsKey(oid)) {
                    findings.addTable(oid, found);
                } else if (new NamePattern(name).isPlainName()) {
                    findings.addComputedRelation(oid, found);
                }
            });
        }
        Preflight.refuseIfAny(names.problems());
        if (findings.tables().isEmpty()) {
            throw PgtandemException.refused(
                    "no replicated table matches "
                            + String.join(", ", verify.options().tables()),
                    null,
                    "Name a materialized view without wildcards.");
        }
    }

    private void terminateBlockingReaders(PgConnection connection) {
        if (BlockerTerminator.anyoneWaits(connection)) {
            BlockerTerminator.terminateBlockers(connection, verify.readerName())
                    .forEach(pid -> LOG.info(
                            "yielding to pid {} on the {}; the interrupted read will be repeated",
                            pid,
                            connection.side()));
        }
        Waits.sleep(BlockerTerminator.INTERVAL_MILLIS);
    }
}
