package org.pgtandem.internal.subscription.verify;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.target.extension.ExtensionData;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.RowDifferences;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.util.ShellQuoting;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.Difference;
import org.pgtandem.model.VerifyReport;

/**
 * Updates the {@link DifferenceStore} from a verify's findings, and marks the findings that the user has accepted.
 *
 * <p>Differences in sequences' values, large objects, unlogged tables and the extensions' tables that we copy are not
 * recorded. Those do not stream, so they differ whenever the source is being written, and each {@code wait} and
 * {@code cutover} brings them up to date.
 */
final class KnownDifferences {
    private final VerifyContext verify;
    private final VerifyFindings findings;
    private final DifferenceStore store;

    KnownDifferences(VerifyContext verify, VerifyFindings findings) {
        this.verify = verify;
        this.findings = findings;
        this.store = verify.state().differences();
    }

    /**
     * Records new differences, and clears those that are gone. Call it when no verdict is open.
     *
     * @param attempts the attempt number that each replicated table had when it was compared, by source OID
     */
    void update(Map<Long, Long> attempts) {
        // After a cutover the application writes to the target, so differences are expected.
        if (verify.subscription().isDormant()) {
            return;
        }
        updateTables(attempts);
        updateComputedRelations();
        findings.schemaResults().forEach((kind, result) -> {
            store.record(result.different());
            store.clear(kind, result.repaired());
        });
    }

    /** Returns the report, with the differences that the user has accepted marked as such. */
    VerifyReport withAcceptedMarked(VerifyReport report) {
        Set<String> open =
                store.unresolved().stream().map(DifferenceStore.Entry::name).collect(toSet());
        Set<String> accepted = store.accepted().stream()
                .map(DifferenceStore.Entry::name)
                .filter(name -> !open.contains(name))
                .collect(toSet());
        return new VerifyReport(
                report.comparisons().stream()
                        .map(each ->
                                each.outcome() == Comparison.Outcome.DIFFERENT ? markIfAccepted(each, accepted) : each)
                        .toList(),
                report.leftOut());
    }

    private Comparison markIfAccepted(Comparison comparison, Set<String> accepted) {
        boolean ofSchema = comparison.subject() == Comparison.Subject.SCHEMA;
        Stream<String> names = ofSchema
                ? findings.schemaResults().values().stream()
                        .flatMap(result -> result.different().stream())
                        .map(DifferenceStore.Entry::name)
                : Stream.of(differenceName(comparison));
        List<String> all = names.toList();
        return new Comparison(
                comparison.subject(),
                comparison.name(),
                !all.isEmpty() && accepted.containsAll(all) ? Comparison.Outcome.ACCEPTED : comparison.outcome(),
                comparison.compared(),
                comparison.missing(),
                comparison.extra(),
                comparison.changed(),
                comparison.differences().stream()
                        .map(each -> ofSchema && accepted.contains(each.key())
                                ? new Difference(
                                        each.kind(),
                                        each.key(),
                                        each.detail().isEmpty() ? "accepted" : each.detail() + "; accepted")
                                : each)
                        .toList(),
                comparison.reason());
    }

    private void updateTables(Map<Long, Long> attempts) {
        List<Long> equal = new ArrayList<>();
        List<Long> different = new ArrayList<>();
        findings.tables().forEach((oid, verdict) -> {
            if (attempts.containsKey(oid) && verdict.hasOutcome(Comparison.Outcome.EQUAL)) {
                equal.add(oid);
            } else if (attempts.containsKey(oid) && verdict.hasOutcome(Comparison.Outcome.DIFFERENT)) {
                different.add(oid);
            }
        });
        RowDifferences rows = verify.state().rowDifferences();
        rows.clear(equal);
        rows.record(verify.state().tables().withOids(different).stream()
                // If a table's attempt number has changed, it is being copied again, and the difference no longer
                // applies.
                .filter(table -> table.logged() && Long.valueOf(table.attempt()).equals(attempts.get(table.oid())))
                .map(this::entryOf)
                .toList());
    }

    private DifferenceStore.Entry entryOf(StoredTable table) {
        Comparison result = findings.verdictOf(table.oid()).result();
        String name = ShellQuoting.quote(table.name().toString());
        return RowDifferences.entry(
                table.oid(),
                table.name(),
                describe(result),
                result.differing() > 0
                        ? "Run `pgtandem verify --repair " + name + "`."
                        : "Make the target's table match, and run `pgtandem resync " + name + "`.");
    }

    /**
     * Records and clears the differences of materialized views and extensions' tables. For a cutover, a view that could
     * not be read is recorded too, so that the cutover proceeds only if the user accepts that.
     */
    private void updateComputedRelations() {
        List<DifferenceStore.Entry> different = new ArrayList<>();
        Set<String> undecided = new HashSet<>();
        List<String> equal = new ArrayList<>();
        Set<String> copied = ExtensionData.copiedTables(verify.control(), verify.id());
        for (Verdict verdict : findings.computedRelations()) {
            Comparison result = verdict.result();
            String name = differenceName(result);
            if (result.isEqual() || copied.contains(result.name())) {
                equal.add(name);
            } else if (verdict.hasOutcome(Comparison.Outcome.DIFFERENT)) {
                different.add(new DifferenceStore.Entry(
                        DifferenceStore.Kind.VIEW_ROWS, name, describeCounts(result), result.reason(), ""));
            } else if (verify.forCutover() && verdict.hasOutcome(Comparison.Outcome.NOT_COMPARED)) {
                different.add(new DifferenceStore.Entry(
                        DifferenceStore.Kind.VIEW_ROWS,
                        name,
                        "not compared. " + result.reason(),
                        "Remove the cause, and try again.",
                        "not compared"));
            } else {
                undecided.add(name);
            }
        }
        store.record(different);
        if (findings.isListed()) {
            different.forEach(entry -> undecided.add(entry.name()));
            store.names(DifferenceStore.Kind.VIEW_ROWS).stream()
                    .filter(name -> !undecided.contains(name))
                    .forEach(equal::add);
        }
        store.clear(DifferenceStore.Kind.VIEW_ROWS, equal);
    }

    private static String differenceName(Comparison relation) {
        return DifferenceStore.ROWS_OF + relation.name();
    }

    private static String describe(Comparison result) {
        return result.differing() > 0 ? describeCounts(result) : result.reason().replaceFirst("\\.$", "");
    }

    private static String describeCounts(Comparison result) {
        return result.differing() == 0
                ? "they are not the source's"
                : result.missing() + " missing, " + result.extra() + " extra, " + result.changed() + " changed";
    }
}
