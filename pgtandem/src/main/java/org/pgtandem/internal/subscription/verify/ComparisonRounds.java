package org.pgtandem.internal.subscription.verify;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.check.inventory.Inventory;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.TableSizes;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.VerifyMarkStore;
import org.pgtandem.internal.util.ByteCounts;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.Comparison;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs rounds of comparison until every {@link Verdict} has a result. Each round takes a new {@link SnapshotPair}, and
 * compares what is still open.
 */
final class ComparisonRounds {
    /**
     * A round takes no further table once its tables have reached this size, because its snapshots keep both servers
     * from vacuuming old rows.
     */
    private static final long BYTES_IN_A_ROUND = 4L << 30;

    private static final Logger LOG = LoggerFactory.getLogger(ComparisonRounds.class);
    private static final long SETBACK_PAUSE_MILLIS = 10;

    private final VerifyContext job;
    private final Scope scope;
    private final VerifyFindings findings;
    private final ReaderPool readers;

    /** The attempt number that each replicated table had when it was last compared, by source OID. */
    private final Map<Long, Long> attempts = new HashMap<>();

    private Map<Long, TableName> unfollowedSequences = Map.of();
    private Optional<NotApplyingReason> standstill = Optional.empty();

    ComparisonRounds(VerifyContext job, Scope scope, VerifyFindings findings) {
        this.job = job;
        this.scope = scope;
        this.findings = findings;
        this.readers = new ReaderPool(job, scope);
    }

    /**
     * Runs rounds until no verdict is open, and records the differences. Returns why {@code run} was not applying
     * changes in the last round, or empty if it was.
     */
    Optional<NotApplyingReason> finish() {
        while (findings.all().anyMatch(Verdict::isOpen)) {
            Waits.sleep(SETBACK_PAUSE_MILLIS
                    * ((1L
                                    << findings.all()
                                            .filter(Verdict::isOpen)
                                            .mapToInt(Verdict::setbacks)
                                            .min()
                                            .orElse(0))
                            - 1));
            try (Scope round = scope.child()) {
                run(round);
            } catch (DatabaseException failure) {
                findings.all().filter(Verdict::isOpen).forEach(verdict -> {
                    verdict.enterRound();
                    verdict.setBack(failure);
                });
            }
        }
        new KnownDifferences(job, findings).update(attempts);
        return standstill;
    }

    private void run(Scope round) {
        SnapshotPair snapshots = SnapshotPair.take(job, round);
        standstill = snapshots.standstill();
        job.context().reached(FaultPoint.VERIFY_ALIGNED);
        Lazy<Inventory> inventory = new Lazy<>(() -> takeInventory(snapshots));
        if (!findings.isListed()
                && job.options().tables().isEmpty()
                && !job.settings().onlySequences()) {
            list(snapshots, inventory.get());
        }
        List<TableCheck> checks = prepare(snapshots, choose(snapshots.catalogs().source()));
        readers.run(
                Stream.concat(otherTasks(snapshots, inventory), checks.stream().flatMap(TableCheck::planning))
                        .toList());
        readers.run(checks.stream().flatMap(TableCheck::summing).toList());
        readers.run(checks.stream().flatMap(TableCheck::concluding).toList());
        clearMarks(
                snapshots,
                checks.stream()
                        .filter(TableCheck::isProven)
                        .map(TableCheck::oid)
                        .collect(toSet()));
    }

    private Inventory takeInventory(SnapshotPair snapshots) {
        Inventory inventory = Inventory.take(snapshots.catalogs(), job.subscription());
        findings.leaveOut(inventory);
        unfollowedSequences = inventory.unfollowedSequences();
        return inventory;
    }

    /**
     * Completes the list of relations to compare, from the first round's snapshots. The target may not have had the
     * newest tables when the command began.
     */
    private void list(SnapshotPair snapshots, Inventory inventory) {
        if (!job.forCutover()) {
            Map<Long, TableName> members = job.state()
                    .through(snapshots.catalogs().target())
                    .requests()
                    .membersOnceDone();
            findings.tables().keySet().retainAll(members.keySet());
            members.forEach(findings::addTable);
        }
        inventory.computedRelations().forEach(findings::addComputedRelation);
        // With --no-schema the report has no line for the schema, unless the inventory has something to put there.
        if (findings.of(Comparison.Subject.SCHEMA).isEmpty()) {
            if (inventory.gaps().isEmpty()) {
                Set<String> recorded = job.state()
                        .through(snapshots.catalogs().target())
                        .differences()
                        .names(DifferenceStore.Kind.MISSING);
                findings.noteSchema(DifferenceStore.Kind.MISSING, new VerifyFindings.SchemaNews(List.of(), recorded));
            } else {
                findings.add(Comparison.Subject.SCHEMA);
            }
        }
        findings.markListed();
    }

    /**
     * Chooses the open tables for this round. The largest come first, so that the readers finish at about the same
     * time.
     */
    private List<Long> choose(PgConnection source) {
        List<Long> open = findings.tables().keySet().stream()
                .filter(oid -> findings.verdictOf(oid).isOpen())
                .toList();
        Map<Long, TableSizes.Size> sizes = TableSizes.read(source, open);
        ToLongFunction<Long> size =
                oid -> sizes.containsKey(oid) ? sizes.get(oid).bytes() : 0;
        List<Long> chosen = new ArrayList<>();
        long bytes = 0;
        for (long oid :
                open.stream().sorted(Comparator.comparingLong(size).reversed()).toList()) {
            if (bytes < BYTES_IN_A_ROUND) {
                chosen.add(oid);
                bytes += size.applyAsLong(oid);
            }
        }
        if (bytes >= BYTES_IN_A_ROUND) {
            LOG.info(
                    "comparing {} of the {} tables that are left, {}",
                    chosen.size(),
                    open.size(),
                    ByteCounts.describe(bytes));
        }
        return chosen;
    }

    private List<TableCheck> prepare(SnapshotPair snapshots, List<Long> oids) {
        BothSides<PgConnection> catalogs = snapshots.catalogs();
        List<TableCheck> checks = new ArrayList<>();
        ComputedRelations computed = new ComputedRelations(job, snapshots);
        for (List<Long> some : Lists.split(oids, Tables.AT_ONCE)) {
            Map<Long, StoredTable> stored = job.state().through(catalogs.target()).tables().some(some).stream()
                    .collect(Collectors.toMap(StoredTable::oid, table -> table));
            Map<Long, Table> onSource = Tables.read(catalogs.source(), some);
            Map<TargetName, Table> onTarget = TargetTables.findAll(
                    catalogs.target(),
                    stored.values().stream().map(StoredTable::targetName).toList());
            for (long oid : some) {
                StoredTable table = stored.get(oid);
                Verdict verdict = findings.verdictOf(oid);
                verdict.enterRound();
                if (table != null) {
                    attempts.put(oid, table.attempt());
                    verdict.rename(table.name().toString());
                    BothSides<Optional<Table>> found = new BothSides<>(
                            Optional.ofNullable(onSource.get(oid)),
                            Optional.ofNullable(onTarget.get(table.targetName())));
                    TableCheck.of(job, snapshots, table, verdict, found).ifPresent(checks::add);
                } else if (findings.isComputed(oid) && computed.exists(oid)) {
                    computed.check(oid, verdict).ifPresent(checks::add);
                } else if (onSource.containsKey(oid) || !job.options().tables().isEmpty()) {
                    verdict.reach(
                            Comparison.Outcome.NOT_COMPARED,
                            "The run has not added it yet. `pgtandem wait` waits for that.");
                } else {
                    // The table has been dropped on both sides since it was listed.
                    findings.tables().remove(oid);
                }
            }
        }
        return checks;
    }

    private Stream<ReaderPool.Task> otherTasks(SnapshotPair snapshots, Supplier<Inventory> inventory) {
        Optional<ReaderPool.Task> schema = enter(Comparison.Subject.SCHEMA)
                .filter(snapshots::isBuilt)
                .map(verdict -> new ReaderPool.Task(
                        verdict, new SchemaCheck(job, snapshots, inventory.get(), findings, verdict)::run));
        return Stream.of(
                        schema,
                        task(
                                Comparison.Subject.LARGE_OBJECTS,
                                verdict -> new LargeObjectCheck(job, snapshots, verdict)::run),
                        task(
                                Comparison.Subject.SEQUENCES,
                                verdict -> new SequenceCheck(job, snapshots.standstill(), unfollowedSequences, verdict)
                                        ::run))
                .flatMap(Optional::stream);
    }

    private Optional<ReaderPool.Task> task(
            Comparison.Subject subject, Function<Verdict, Consumer<BothSides<PgConnection>>> check) {
        return enter(subject).map(verdict -> new ReaderPool.Task(verdict, check.apply(verdict)));
    }

    private Optional<Verdict> enter(Comparison.Subject subject) {
        Optional<Verdict> open = findings.of(subject).filter(Verdict::isOpen);
        open.ifPresent(Verdict::enterRound);
        return open;
    }

    /**
     * Clears the verify marks of the tables that were found equal. Each is cleared by itself, so that we hold no row
     * lock while we wait for one of the applier's.
     */
    private void clearMarks(SnapshotPair snapshots, Set<Long> proven) {
        VerifyMarkStore marks = job.state().verifyMarks();
        marks.marked().stream()
                .filter(table -> proven.contains(table.oid()))
                .forEach(table -> marks.clear(List.of(table.oid()), snapshots.position()));
    }
}
