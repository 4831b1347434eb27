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
    private static final long RETRY_PAUSE_MILLIS = 10;

    private final VerifyContext verify;
    private final Scope scope;
    private final VerifyFindings findings;
    private final ReaderPool readers;

    /** The attempt number that each replicated table had when it was last compared, by source OID. */
    private final Map<Long, Long> attempts = new HashMap<>();

    private Map<Long, TableName> untrackedSequences = Map.of();
    private Optional<NotApplyingReason> notApplying = Optional.empty();

    ComparisonRounds(VerifyContext verify, Scope scope, VerifyFindings findings) {
        this.verify = verify;
        this.scope = scope;
        this.findings = findings;
        this.readers = new ReaderPool(verify, scope);
    }

    /**
     * Runs rounds until no verdict is open, and records the differences. Returns why {@code run} was not applying
     * changes in the last round, or empty if it was.
     */
    Optional<NotApplyingReason> runUntilDecided() {
        while (findings.all().anyMatch(Verdict::isOpen)) {
            Waits.sleep(RETRY_PAUSE_MILLIS
                    * ((1L
                                    << findings.all()
                                            .filter(Verdict::isOpen)
                                            .mapToInt(Verdict::postponements)
                                            .min()
                                            .orElse(0))
                            - 1));
            try (Scope round = scope.child()) {
                runRound(round);
            } catch (DatabaseException failure) {
                findings.all().filter(Verdict::isOpen).forEach(verdict -> {
                    verdict.enterRound();
                    verdict.postpone(failure);
                });
            }
        }
        new KnownDifferences(verify, findings).update(attempts);
        return notApplying;
    }

    private void runRound(Scope round) {
        SnapshotPair snapshots = SnapshotPair.take(verify, round);
        notApplying = snapshots.notApplying();
        verify.context().reached(FaultPoint.VERIFY_ALIGNED);
        Lazy<Inventory> inventory = new Lazy<>(() -> takeInventory(snapshots));
        if (!findings.isListed()
                && verify.options().tables().isEmpty()
                && !verify.settings().onlySequences()) {
            completeRelationList(snapshots, inventory.get());
        }
        List<TableCheck> checks =
                prepare(snapshots, chooseTables(snapshots.catalogs().source()));
        readers.run(
                Stream.concat(otherTasks(snapshots, inventory), checks.stream().flatMap(TableCheck::planTasks))
                        .toList());
        readers.run(checks.stream().flatMap(TableCheck::sumTasks).toList());
        readers.run(checks.stream().flatMap(TableCheck::concludeTasks).toList());
        clearMarks(
                snapshots,
                checks.stream()
                        .filter(TableCheck::isProvenEqual)
                        .map(TableCheck::oid)
                        .collect(toSet()));
    }

    private Inventory takeInventory(SnapshotPair snapshots) {
        Inventory inventory = Inventory.take(snapshots.catalogs(), verify.subscription());
        findings.leaveOut(inventory);
        untrackedSequences = inventory.untrackedSequences();
        return inventory;
    }

    /**
     * Completes the list of relations to compare, from the first round's snapshots. The target may not have had the
     * newest tables when the command began.
     */
    private void completeRelationList(SnapshotPair snapshots, Inventory inventory) {
        if (!verify.forCutover()) {
            Map<Long, TableName> members = verify.state()
                    .withConnection(snapshots.catalogs().target())
                    .requests()
                    .tablesAfterPendingRequests();
            findings.tables().keySet().retainAll(members.keySet());
            members.forEach(findings::addTable);
        }
        inventory.computedRelations().forEach(findings::addComputedRelation);
        // With --no-schema the report has no line for the schema, unless the inventory has something to put there.
        if (findings.of(Comparison.Subject.SCHEMA).isEmpty()) {
            if (inventory.unreplicated().isEmpty()) {
                Set<String> recorded = verify.state()
                        .withConnection(snapshots.catalogs().target())
                        .differences()
                        .names(DifferenceStore.Kind.MISSING);
                findings.setSchemaResult(
                        DifferenceStore.Kind.MISSING, new VerifyFindings.SchemaResult(List.of(), recorded));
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
    private List<Long> chooseTables(PgConnection source) {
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
                    ByteCounts.format(bytes));
        }
        return chosen;
    }

    private List<TableCheck> prepare(SnapshotPair snapshots, List<Long> oids) {
        BothSides<PgConnection> catalogs = snapshots.catalogs();
        List<TableCheck> checks = new ArrayList<>();
        ComputedRelations computed = new ComputedRelations(verify, snapshots);
        for (List<Long> batch : Lists.split(oids, Tables.TABLES_PER_QUERY)) {
            Map<Long, StoredTable> stored =
                    verify.state().withConnection(catalogs.target()).tables().withOids(batch).stream()
                            .collect(Collectors.toMap(StoredTable::oid, table -> table));
            Map<Long, Table> onSource = Tables.read(catalogs.source(), batch);
            Map<TargetName, Table> onTarget = TargetTables.findAll(
                    catalogs.target(),
                    stored.values().stream().map(StoredTable::targetName).toList());
            for (long oid : batch) {
                StoredTable table = stored.get(oid);
                Verdict verdict = findings.verdictOf(oid);
                verdict.enterRound();
                if (table != null) {
                    attempts.put(oid, table.attempt());
                    verdict.rename(table.name().toString());
                    BothSides<Optional<Table>> found = new BothSides<>(
                            Optional.ofNullable(onSource.get(oid)),
                            Optional.ofNullable(onTarget.get(table.targetName())));
                    TableCheck.of(verify, snapshots, table, verdict, found).ifPresent(checks::add);
                } else if (findings.isComputed(oid) && computed.exists(oid)) {
                    computed.prepareCheck(oid, verdict).ifPresent(checks::add);
                } else if (onSource.containsKey(oid)
                        || !verify.options().tables().isEmpty()) {
                    verdict.decide(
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
        Optional<ReaderPool.Task> schema = enterRoundIfOpen(Comparison.Subject.SCHEMA)
                .filter(snapshots::checkSchemaComplete)
                .map(verdict -> new ReaderPool.Task(
                        verdict, new SchemaCheck(verify, snapshots, inventory.get(), findings, verdict)::run));
        return Stream.of(
                        schema,
                        task(
                                Comparison.Subject.LARGE_OBJECTS,
                                verdict -> new LargeObjectCheck(verify, snapshots, verdict)::run),
                        task(
                                Comparison.Subject.SEQUENCES,
                                verdict -> new SequenceCheck(
                                        verify, snapshots.notApplying(), untrackedSequences, verdict)::run))
                .flatMap(Optional::stream);
    }

    private Optional<ReaderPool.Task> task(
            Comparison.Subject subject, Function<Verdict, Consumer<BothSides<PgConnection>>> check) {
        return enterRoundIfOpen(subject).map(verdict -> new ReaderPool.Task(verdict, check.apply(verdict)));
    }

    private Optional<Verdict> enterRoundIfOpen(Comparison.Subject subject) {
        Optional<Verdict> open = findings.of(subject).filter(Verdict::isOpen);
        open.ifPresent(Verdict::enterRound);
        return open;
    }

    /**
     * Clears the verify marks of the tables that were found equal. Each is cleared by itself, so that we hold no row
     * lock while we wait for one of the applier's.
     */
    private void clearMarks(SnapshotPair snapshots, Set<Long> proven) {
        VerifyMarkStore marks = verify.state().verifyMarks();
        marks.marked().stream()
                .filter(table -> proven.contains(table.oid()))
                .forEach(table -> marks.clear(List.of(table.oid()), snapshots.position()));
    }
}
