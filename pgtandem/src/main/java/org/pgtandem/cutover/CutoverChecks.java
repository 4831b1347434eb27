package org.pgtandem.cutover;

import org.pgtandem.belongings.LargeObjectMirror;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.catalog.Lists;
import org.pgtandem.catalog.Relation;
import org.pgtandem.catalog.Relations;
import org.pgtandem.catalog.Selection;
import org.pgtandem.catalog.Sequences;
import org.pgtandem.catalog.TableName;
import org.pgtandem.check.FenceChecks;
import org.pgtandem.check.Findings;
import org.pgtandem.check.WayBackChecks;
import org.pgtandem.connect.Database;
import org.pgtandem.fence.Fence;
import org.pgtandem.fence.Holder;
import org.pgtandem.fence.Sessions;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.Problem;
import org.pgtandem.source.TableSizes;
import org.pgtandem.state.CutoverStore;
import org.pgtandem.state.HeldBack;
import org.pgtandem.state.ProblemStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.StoredTable;
import org.pgtandem.state.SubscriptionStore;

/** Lists what stands in the way of a cutover, and what it would do. It changes nothing. */
final class CutoverChecks {
    private static final Duration LONGEST_REHEARSAL = Duration.ofMinutes(2);

    /** What the pause takes beside the drain: the fence, the mirrors and the handover. */
    private static final Duration FIXED_PAUSE = Duration.ofMillis(300);

    /** A cautious rate for copying and indexing an unlogged table. */
    private static final long BYTES_PER_MILLISECOND = 20_000;

    private static final String PREPARED =
            "SELECT quote_literal(gid) FROM pg_prepared_xacts WHERE database = current_database() AND (prepared < now() - interval '30 s') = ?";

    private final Findings findings = new Findings();
    private final Sides sides;
    private final Database source;
    private final CutoverOptions options;
    private final Progress progress;
    private final List<StoredTable> tables;

    CutoverChecks(Sides sides, CutoverOptions options) {
        this.sides = sides;
        this.source = sides.source();
        this.options = options;
        this.progress = new Progress(sides);
        this.tables = sides.tables().all();
    }

    /** The obstacles and warnings. */
    CheckReport run() {
        if (sides.settings().onlySequences()) {
            findings.obstacle("this subscription has only sequences", null, "Cut over the one that has the tables.");
            return findings;
        }
        checkRun();
        progress.gaps().forEach(findings::obstacle);
        checkOtherWriters();
        checkSiblings();
        checkPreparedTransactions();
        checkFence();
        if (options.reverse()) {
            checkWayBack();
        }
        return findings;
    }

    /** The same with the steps, and the pause as a rehearsal of the drain suggests it. */
    CheckReport withPlan() {
        run();
        if (new Fence(source).holder(sides.id()).filter(Holder::closesSource).isPresent()) {
            findings.warning(
                    "an earlier cutover has left the source fenced",
                    null,
                    "`pgtandem cutover --abort` lets the application write again.");
        }
        findings.plan("target: refresh materialized views, and analyze");
        findings.attempt("rehearse the changes to roles and settings", () -> new Belongings(sides).plan(findings));
        if (LargeObjectMirror.isCarried(sides.settings())) {
            findings.plan("target: copy large objects, with their owners and privileges");
        }
        findings.plan("source: give each table a trigger named pgtandem_fence, which does nothing yet");
        if (options.reverse()) {
            findings.plan("target: create a publication, a slot and event triggers for the way back");
        }
        options.beforeFence().ifPresent(unused -> findings.plan("run the --before-fence command"));
        findings.plan("source: raise the fence, for at most " + seconds(options.maxDowntime())
                + " unless the target is complete by then");
        new Sessions(source).describe().forEach(session -> findings.plan("source: end the connection of " + session));
        unlogged().forEach(table -> findings.plan("target: copy unlogged table " + table.name() + " again"));
        findings.plan("target: apply the rest, and make sequences, roles and large objects exact");
        if (new HeldBack(sides.target(), sides.id()).isOn()) {
            findings.plan(
                    "target: put back the foreign keys, triggers and rules that are held back; the keys are validated after the pause");
        }
        findings.plan("target: open " + sides.context().target() + " as the new primary");
        options.onReady().ifPresent(unused -> findings.plan("run the --on-ready command"));
        findings.plan("source: drop our slot, publication and event triggers; the fence stays");
        if (findings.obstacles().isEmpty()) {
            findings.attempt("rehearse the drain", this::estimatePause);
        }
        return findings;
    }

    private void estimatePause() {
        long bytes = TableSizes.read(
                        source, unlogged().stream().map(StoredTable::oid).toList())
                .values()
                .stream()
                .mapToLong(TableSizes.Size::bytes)
                .sum();
        Duration pause = progress.awaitAll(Optional.of(LONGEST_REHEARSAL))
                .plus(FIXED_PAUSE)
                .plusMillis(bytes / BYTES_PER_MILLISECOND);
        findings.plan("expected pause in writes: about " + seconds(pause));
        if (pause.compareTo(options.maxDowntime()) > 0) {
            findings.warning("the expected pause is longer than --max-downtime", null, "Raise it.");
        }
    }

    private void checkRun() {
        Optional<Problem> blocking = new ProblemStore(sides.target(), sides.id())
                .all().stream()
                        .filter(ProblemStore.Entry::blocking)
                        .map(ProblemStore.Entry::problem)
                        .findFirst();
        if (sides.subscription().paused()) {
            findings.obstacle("the subscription is paused", null, "Run `pgtandem resume`.");
        } else if (new SubscriptionStore(sides.target())
                .leader(sides.context().name())
                .isEmpty()) {
            findings.obstacle("no `run` is up", "It is the run that drains the source.", "Start `pgtandem run`.");
        } else if (blocking.isPresent()) {
            findings.obstacle("the subscription is blocked", blocking.get().message() + ".", "See `pgtandem status`.");
        } else {
            progress.unsettled().or(progress::largeLag).ifPresent(findings::obstacle);
        }
    }

    /** The fence lets replication through, and what came that way after the drain would be lost. */
    private void checkOtherWriters() {
        List<String> ours = new SubscriptionStore(source).writers();
        if (!ours.isEmpty()) {
            findings.obstacle(
                    "the source is itself the target of these subscriptions: " + Lists.some(ours),
                    "The fence does not stop them.",
                    "Cut them over or drop them first.");
        }
        List<String> builtIn = source.texts(
                "SELECT quote_ident(subname) FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE subenabled AND datname = current_database()");
        if (!builtIn.isEmpty()) {
            findings.obstacle(
                    "the source has enabled subscriptions: " + Lists.some(builtIn),
                    "The fence does not stop them.",
                    "Stop them with ALTER SUBSCRIPTION ... DISABLE.");
        }
    }

    /** The whole target opens, but only this subscription is drained and ended. */
    private void checkSiblings() {
        SubscriptionStore store = new SubscriptionStore(sides.target());
        List<String> siblings = store.writers().stream()
                .flatMap(name -> store.find(name).stream())
                .filter(other -> !other.id().equals(sides.id())
                        && other.source().equals(sides.subscription().source()))
                .map(StoredSubscription::name)
                .toList();
        if (!siblings.isEmpty()) {
            findings.obstacle(
                    "other subscriptions run between the same databases: " + Lists.some(siblings),
                    "They would not be drained, and would set the new primary's sequences back.",
                    "Drop them. `pgtandem add --replace` brings their tables into this one.");
        }
    }

    private void checkPreparedTransactions() {
        List<String> forgotten = source.texts(PREPARED, true);
        if (!forgotten.isEmpty()) {
            findings.obstacle(
                    "the source has old prepared transactions: " + Lists.some(forgotten),
                    "One that committed after the cutover would be lost.",
                    "End them with COMMIT PREPARED or ROLLBACK PREPARED.");
        }
        findings.warnOf(
                source.texts(PREPARED, false),
                "the pause will last until these prepared transactions on the source have ended",
                null,
                null);
    }

    private void checkFence() {
        Relations relations = new Relations(source);
        Set<Long> members = Set.copyOf(tables.stream().map(StoredTable::oid).toList());
        Selection.Chosen chosen = sides.settings().selection().exactly(relations, members);
        new FenceChecks(findings, source, sides.target()).require(chosen);
        warnOfWhatStaysBehind(chosen);
    }

    private void warnOfWhatStaysBehind(Selection.Chosen chosen) {
        List<TableName> behind = chosen.leftOut().stream()
                .filter(Relation::isLeafTable)
                .map(Relation::name)
                .toList();
        if (!behind.isEmpty()) {
            findings.warning(
                    "these tables are not replicated, and stay behind: " + Lists.some(behind),
                    "The fence closes the whole database.",
                    null);
        }
        findings.warnOf(
                Sequences.unfollowed(source, chosen).stream()
                        .map(Relation::name)
                        .toList(),
                "only tables that stay behind name these sequences, so they are not followed",
                "The target has an old copy of each, or none.",
                "If a trigger or a program there draws from one, create it or set its value by hand.");
    }

    private void checkWayBack() {
        if (new CutoverStore(source, sides.context().name())
                        .find()
                        .filter(entry -> !entry.finished())
                        .isPresent()
                || new SubscriptionStore(source)
                        .find(sides.context().name())
                        .filter(earlier -> earlier.phase() == StoredSubscription.Phase.DROPPING)
                        .isPresent()) {
            findings.obstacle(
                    "the source has an earlier subscription of this name, whose cutover or drop is unfinished",
                    "The way back needs the name.",
                    "Finish that first.");
        }
        new WayBackChecks(sides.context(), sides.settings(), tables).addTo(findings, sides.scope());
    }

    private List<StoredTable> unlogged() {
        return tables.stream().filter(table -> !table.streams()).toList();
    }

    static String seconds(Duration duration) {
        return String.format(Locale.ROOT, "%.1f s", duration.toMillis() / 1000.0);
    }
}
