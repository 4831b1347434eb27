package org.pgtandem.internal.subscription.verify;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TableMatch;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.PlannerCalls;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.subscription.sync.CopyRanges;
import org.pgtandem.internal.target.compare.DifferingRows;
import org.pgtandem.internal.target.compare.HashedRows;
import org.pgtandem.internal.target.compare.RowLocation;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.Difference;
import org.pgtandem.model.Problem;

/**
 * Compares one table's rows under one pair of snapshots, in three stages: it splits the table into ranges, sums the row
 * hashes of each, and finds the differing rows if the two sides' totals differ. The stages run one after another; only
 * the ranges are summed on several threads.
 */
final class TableCheck {
    /** The outcome and reason that the verdict gets if rows differ. */
    record Mismatch(Comparison.Outcome outcome, String reason) {}

    private final VerifyContext verify;
    private final SnapshotPair snapshots;
    private final Mismatch mismatch;
    private final Verdict verdict;
    private final HashedRows rows;
    private final BothSides<AtomicReference<HashedRows.Sum>> sums =
            new BothSides<>(new AtomicReference<>(HashedRows.Sum.ZERO), new AtomicReference<>(HashedRows.Sum.ZERO));
    private BothSides<List<String>> ranges = new BothSides<>(List.of(), List.of());

    private TableCheck(
            VerifyContext verify, SnapshotPair snapshots, Verdict verdict, HashedRows rows, Mismatch mismatch) {
        this.verify = verify;
        this.snapshots = snapshots;
        this.mismatch = mismatch;
        this.verdict = verdict;
        this.rows = rows;
    }

    /**
     * Returns the comparison of a replicated table, or empty if its state or its definitions already decide the
     * verdict.
     */
    static Optional<TableCheck> of(
            VerifyContext verify,
            SnapshotPair snapshots,
            StoredTable stored,
            Verdict verdict,
            BothSides<Optional<Table>> found) {
        if (!stored.isReady()) {
            verdict.decide(
                    Comparison.Outcome.NOT_COMPARED,
                    "It is not ready: its copy has not finished. `pgtandem wait` waits for that.");
            return Optional.empty();
        }
        if (found.source().isEmpty() || found.target().isEmpty()) {
            verdict.decide(
                    outcome(snapshots, stored),
                    "The " + (found.source().isEmpty() ? "source" : "target") + " has no such table.");
            return Optional.empty();
        }
        BothSides<Table> tables =
                new BothSides<>(found.source().get(), found.target().get());
        TableMapping mapping = stored.mapping()
                .withLayoutOf(tables.source(), snapshots.catalogs().source().major());
        List<String> obstacles = TableMatch.incompatibilities(tables.source(), mapping.layout(), tables.target());
        if (!obstacles.isEmpty()) {
            verdict.decide(outcome(snapshots, stored), String.join(" ", obstacles) + " Its rows were not compared.");
            return Optional.empty();
        }
        String userRows = snapshots.userRowsCondition(stored.oid());
        String replicated = mapping.condition(
                new Publication(snapshots.catalogs().source(), verify.subscription()), stored.publicationRelOid());
        BothSides<String> conditions = new BothSides<>("(" + replicated + ") AND (" + userRows + ")", userRows);
        return of(
                verify,
                snapshots,
                verdict,
                new HashedRows(tables, mapping, conditions),
                new Mismatch(outcome(snapshots, stored), reason(snapshots, stored)));
    }

    /**
     * Returns the comparison of the given rows. If they cannot be read safely, decides the verdict as not compared and
     * returns empty.
     */
    static Optional<TableCheck> of(
            VerifyContext verify, SnapshotPair snapshots, Verdict verdict, HashedRows rows, Mismatch mismatch) {
        Optional<Problem> unsafe = Stream.of(Side.values())
                .flatMap(side ->
                        PlannerCalls.problem(
                                snapshots.catalogs().on(side),
                                List.of(rows.table(side).oid()))
                                .stream())
                .findFirst();
        if (unsafe.isPresent()) {
            verdict.decide(
                    Comparison.Outcome.NOT_COMPARED,
                    "Its rows were not compared, because " + unsafe.get().message() + ". "
                            + unsafe.get().hint().orElseThrow());
            return Optional.empty();
        }
        return Optional.of(new TableCheck(verify, snapshots, verdict, rows, mismatch));
    }

    /**
     * Returns the task that splits the table into ranges. A table that is too small to split is summed in this task.
     */
    Stream<ReaderPool.Task> planTasks() {
        return Stream.of(new ReaderPool.Task(
                verdict,
                sides -> ranges = BothSides.queryBoth(
                        sides,
                        connection -> read(connection, () -> {
                            List<String> planned = CopyRanges.plan(
                                    connection,
                                    rows.table(connection.side()),
                                    verify.options().jobs(),
                                    verify.context().smallestRangeBytes());
                            if (planned.isEmpty()) {
                                sum(connection, "true");
                            }
                            return planned;
                        }))));
    }

    /**
     * Returns the tasks that sum the ranges. Each side has its own ranges, since the same rows have different ctids
     * there.
     */
    Stream<ReaderPool.Task> sumTasks() {
        return IntStream.range(
                        0, Math.max(ranges.source().size(), ranges.target().size()))
                .mapToObj(index -> new ReaderPool.Task(
                        verdict,
                        sides -> BothSides.queryBoth(sides, connection -> {
                            List<String> own = ranges.on(connection.side());
                            return index < own.size()
                                    ? read(connection, () -> sum(connection, own.get(index)))
                                    : HashedRows.Sum.ZERO;
                        })));
    }

    Stream<ReaderPool.Task> concludeTasks() {
        return Stream.of(new ReaderPool.Task(verdict, this::conclude));
    }

    /** Returns whether the table is known to have been right at the snapshots' position. */
    boolean isProvenEqual() {
        return verdict.hasOutcome(Comparison.Outcome.EQUAL)
                && !snapshots.unappliedTables().mayChange(oid());
    }

    long oid() {
        return rows.table(Side.SOURCE).oid();
    }

    private void conclude(BothSides<PgConnection> sides) {
        DifferenceCollector differences =
                new DifferenceCollector(verify.options().maxKeys());
        HashedRows.Sum original = requireNonNull(sums.source().get());
        differences.countCompared(original.rows());
        if (!original.equals(sums.target().get())) {
            if (hasDdlDependentText() && verdict.unconfirmed().isEmpty()) {
                verdict.postponeToConfirm(differences);
                return;
            }
            findDifferingRows(sides, differences);
            if (differences.isEmpty()) {
                verdict.postponeToConfirm(differences);
                return;
            }
        }
        verdict.decide(differences, mismatch.outcome(), mismatch.reason());
    }

    private void findDifferingRows(BothSides<PgConnection> sides, DifferenceCollector differences) {
        snapshots.beginTransaction(sides.source(), rows.table(Side.SOURCE));
        snapshots.beginTransaction(sides.target(), rows.table(Side.TARGET));
        DifferingRows differingRows = new DifferingRows(sides, rows);
        List<DifferingRows.Mismatch> listed = new ArrayList<>();
        for (Optional<DifferingRows.Mismatch> next = differingRows.next();
                next.isPresent();
                next = differingRows.next()) {
            if (listed.size() < verify.options().maxKeys()) {
                listed.add(next.get());
            } else {
                differences.addUnlisted(next.get().kind());
            }
        }
        BothSides<Map<RowLocation, String>> keys = BothSides.queryBoth(sides, connection -> {
            Map<RowLocation, String> found = rows.keysAt(
                    connection,
                    listed.stream()
                            .flatMap(
                                    each -> (connection.side() == Side.SOURCE ? each.source() : each.target()).stream())
                            .toList());
            connection.execute("COMMIT");
            return found;
        });
        for (DifferingRows.Mismatch each : listed) {
            String key = each.source()
                    .map(keys.source()::get)
                    .or(() -> each.target().map(keys.target()::get))
                    .orElseThrow();
            differences.add(new Difference(each.kind(), key, ""));
        }
    }

    /**
     * Returns whether a column may have a type whose text no snapshot covers. The text of an enum label, a composite
     * value or a regclass follows the newest DDL.
     */
    private boolean hasDdlDependentText() {
        return rows.table(Side.SOURCE).columns().stream()
                .anyMatch(column -> column.type().contains(".") || column.type().startsWith("reg"));
    }

    private static String reason(SnapshotPair snapshots, StoredTable stored) {
        if (!stored.logged()) {
            return "It is unlogged, so its changes do not stream. `wait` and `cutover` copy it again.";
        }
        return snapshots
                .notApplying()
                .filter(unused -> outcome(snapshots, stored) == Comparison.Outcome.BEHIND)
                .map(why -> "Changes to it may be waiting, since " + why + ".")
                .orElse("");
    }

    private HashedRows.Sum sum(PgConnection connection, String range) {
        return sums.on(connection.side()).accumulateAndGet(rows.sum(connection, range), HashedRows.Sum::plus);
    }

    private <T> T read(PgConnection connection, Supplier<T> work) {
        snapshots.beginTransaction(connection, rows.table(connection.side()));
        T result = work.get();
        connection.execute("COMMIT");
        return result;
    }

    private static Comparison.Outcome outcome(SnapshotPair snapshots, StoredTable stored) {
        return snapshots.unappliedTables().mayChange(stored.oid())
                ? Comparison.Outcome.BEHIND
                : Comparison.Outcome.DIFFERENT;
    }
}
