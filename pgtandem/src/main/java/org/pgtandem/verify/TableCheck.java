package org.pgtandem.verify;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.pgtandem.catalog.Layout;
import org.pgtandem.catalog.PlannerCalls;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.TableMatch;
import org.pgtandem.compare.HashedRows;
import org.pgtandem.compare.Mismatches;
import org.pgtandem.compare.Place;
import org.pgtandem.connect.Both;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Side;
import org.pgtandem.copy.Ranges;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.Difference;
import org.pgtandem.model.Problem;
import org.pgtandem.source.Publication;
import org.pgtandem.state.StoredTable;

/**
 * Compares one table's rows at one moment, in three stages: its ranges are planned, each is summed, and if the two
 * sides' totals differ, the rows are found. The stages follow each other; only ranges are summed on several threads.
 */
final class TableCheck {
    /** What the verdict is to be if rows differ. */
    record Mismatch(Comparison.Outcome outcome, String reason) {}

    private final Job job;
    private final Moment moment;
    private final Mismatch mismatch;
    private final Verdict verdict;
    private final HashedRows rows;
    private final Both<AtomicReference<HashedRows.Sum>> sums =
            new Both<>(new AtomicReference<>(HashedRows.Sum.ZERO), new AtomicReference<>(HashedRows.Sum.ZERO));
    private Both<List<String>> ranges = new Both<>(List.of(), List.of());

    private TableCheck(Job job, Moment moment, Verdict verdict, HashedRows rows, Mismatch mismatch) {
        this.job = job;
        this.moment = moment;
        this.mismatch = mismatch;
        this.verdict = verdict;
        this.rows = rows;
    }

    /** Empty if the table's state or its definitions already decide the verdict. */
    static Optional<TableCheck> of(
            Job job, Moment moment, StoredTable stored, Verdict verdict, Both<Optional<Table>> found) {
        if (!stored.isReady()) {
            verdict.reach(
                    Comparison.Outcome.NOT_COMPARED,
                    "It is not ready: its copy has not finished. `pgtandem wait` waits for that.");
            return Optional.empty();
        }
        if (found.source().isEmpty() || found.target().isEmpty()) {
            verdict.reach(
                    outcome(moment, stored),
                    "The " + (found.source().isEmpty() ? "source" : "target") + " has no such table.");
            return Optional.empty();
        }
        Both<Table> tables = new Both<>(found.source().get(), found.target().get());
        Layout layout = Layout.of(
                tables.source(),
                moment.catalogs().source().major(),
                stored.layout().filter());
        List<String> obstacles = TableMatch.obstacles(tables.source(), layout, tables.target());
        if (!obstacles.isEmpty()) {
            verdict.reach(outcome(moment, stored), String.join(" ", obstacles) + " Its rows were not compared.");
            return Optional.empty();
        }
        String usersRows = moment.usersRows(stored.oid());
        Both<String> conditions =
                new Both<>("(" + condition(job, moment, stored) + ") AND (" + usersRows + ")", usersRows);
        return of(
                job,
                moment,
                verdict,
                new HashedRows(tables, layout, conditions),
                new Mismatch(outcome(moment, stored), reason(moment, stored)));
    }

    /** Empty if the rows cannot be read safely. */
    static Optional<TableCheck> of(Job job, Moment moment, Verdict verdict, HashedRows rows, Mismatch mismatch) {
        Optional<Problem> unsafe = Stream.of(Side.values())
                .flatMap(side ->
                        PlannerCalls.problem(
                                moment.catalogs().on(side),
                                List.of(rows.table(side).oid()))
                                .stream())
                .findFirst();
        if (unsafe.isPresent()) {
            verdict.reach(
                    Comparison.Outcome.NOT_COMPARED,
                    "Its rows were not compared, because " + unsafe.get().message() + ". "
                            + unsafe.get().hint().orElseThrow());
            return Optional.empty();
        }
        return Optional.of(new TableCheck(job, moment, verdict, rows, mismatch));
    }

    /** A table that is too small to cut is summed at once. */
    Stream<Readers.Task> planning() {
        return Stream.of(new Readers.Task(
                verdict,
                sides -> ranges = Both.ask(
                        sides,
                        database -> read(database, () -> {
                            List<String> planned = Ranges.plan(
                                    database,
                                    rows.table(database.side()),
                                    job.options().jobs(),
                                    job.context().smallestRangeBytes());
                            if (planned.isEmpty()) {
                                sum(database, "true");
                            }
                            return planned;
                        }))));
    }

    /** Each side has ranges of its own, since the same rows lie in other places. */
    Stream<Readers.Task> summing() {
        return IntStream.range(
                        0, Math.max(ranges.source().size(), ranges.target().size()))
                .mapToObj(index -> new Readers.Task(
                        verdict,
                        sides -> Both.ask(sides, database -> {
                            List<String> own = ranges.on(database.side());
                            return index < own.size()
                                    ? read(database, () -> sum(database, own.get(index)))
                                    : HashedRows.Sum.ZERO;
                        })));
    }

    Stream<Readers.Task> concluding() {
        return Stream.of(new Readers.Task(verdict, this::conclude));
    }

    /** Whether the table is known to have been right at the moment's position. */
    boolean isProven() {
        return verdict.is(Comparison.Outcome.EQUAL) && !moment.backlog().mayChange(oid());
    }

    long oid() {
        return rows.table(Side.SOURCE).oid();
    }

    private void conclude(Both<Database> sides) {
        Tally tally = new Tally(job.options().maxKeys());
        HashedRows.Sum original = requireNonNull(sums.source().get());
        tally.countCompared(original.rows());
        if (!original.equals(sums.target().get())) {
            if (mayReadDifferentlyLater() && verdict.suspicion().isEmpty()) {
                verdict.suspect(tally);
                return;
            }
            narrow(sides, tally);
            if (tally.isEmpty()) {
                verdict.suspect(tally);
                return;
            }
        }
        verdict.reach(tally, mismatch.outcome(), mismatch.reason());
    }

    private void narrow(Both<Database> sides, Tally tally) {
        moment.enter(sides.source(), rows.table(Side.SOURCE));
        moment.enter(sides.target(), rows.table(Side.TARGET));
        Mismatches mismatches = new Mismatches(sides, rows);
        List<Mismatches.Mismatch> listed = new ArrayList<>();
        for (Optional<Mismatches.Mismatch> next = mismatches.next(); next.isPresent(); next = mismatches.next()) {
            if (listed.size() < job.options().maxKeys()) {
                listed.add(next.get());
            } else {
                tally.addUnlisted(next.get().kind());
            }
        }
        Both<Map<Place, String>> keys = Both.ask(sides, database -> {
            Map<Place, String> found = rows.keysAt(
                    database,
                    listed.stream()
                            .flatMap(each -> (database.side() == Side.SOURCE ? each.source() : each.target()).stream())
                            .toList());
            database.execute("COMMIT");
            return found;
        });
        for (Mismatches.Mismatch each : listed) {
            String key = each.source()
                    .map(keys.source()::get)
                    .or(() -> each.target().map(keys.target()::get))
                    .orElseThrow();
            tally.add(new Difference(each.kind(), key, ""));
        }
    }

    /** No snapshot covers the text of an enum's label, a composite value or a regclass: it follows the newest DDL. */
    private boolean mayReadDifferentlyLater() {
        return rows.table(Side.SOURCE).columns().stream()
                .anyMatch(column -> column.type().contains(".") || column.type().startsWith("reg"));
    }

    private static String reason(Moment moment, StoredTable stored) {
        if (!stored.streams()) {
            return "It is unlogged, so its changes do not stream. `wait` and `cutover` copy it again.";
        }
        return moment.standstill()
                .filter(unused -> outcome(moment, stored) == Comparison.Outcome.BEHIND)
                .map(why -> "Changes to it may be waiting, since " + why + ".")
                .orElse("");
    }

    private HashedRows.Sum sum(Database database, String range) {
        return sums.on(database.side()).accumulateAndGet(rows.sum(database, range), HashedRows.Sum::plus);
    }

    private <T> T read(Database database, Supplier<T> work) {
        moment.enter(database, rows.table(database.side()));
        T result = work.get();
        database.execute("COMMIT");
        return result;
    }

    private static Comparison.Outcome outcome(Moment moment, StoredTable stored) {
        return moment.backlog().mayChange(stored.oid()) ? Comparison.Outcome.BEHIND : Comparison.Outcome.DIFFERENT;
    }

    /** The publication's own, as for a copy, since only that follows a column's rename. */
    private static String condition(Job job, Moment moment, StoredTable stored) {
        if (!stored.layout().filtersRows()) {
            return "true";
        }
        return new Publication(moment.catalogs().source(), job.subscription())
                .condition(stored.membership())
                .orElse(stored.layout().filter().condition());
    }
}
