package org.pgtandem.internal.subscription.verify;

import static java.util.stream.Collectors.toSet;

import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.check.inventory.Inventory;
import org.pgtandem.internal.check.inventory.UnreplicatedObject;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.target.schema.SchemaComparison;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.DifferenceStore.Entry;
import org.pgtandem.internal.target.store.DifferenceStore.Kind;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.Difference;

/**
 * Compares the two catalogs under one pair of snapshots. Definitions are compared for the objects that the schema copy
 * covers, and the inventory checks that all other objects exist.
 *
 * <p>A missing object that both find is recorded as a differing definition, as {@code wait} records it, so that the
 * user has to accept it only once.
 */
final class SchemaCheck {
    private final VerifyContext verify;
    private final SnapshotPair snapshots;
    private final Inventory inventory;
    private final VerifyFindings findings;
    private final Verdict verdict;
    private final Map<Difference, Entry> found = new LinkedHashMap<>();

    /** For each kind of difference that is compared, the names that were already recorded as of the snapshot. */
    private final Map<Kind, Set<String>> recorded = new LinkedHashMap<>();

    SchemaCheck(
            VerifyContext verify,
            SnapshotPair snapshots,
            Inventory inventory,
            VerifyFindings findings,
            Verdict verdict) {
        this.verify = verify;
        this.snapshots = snapshots;
        this.inventory = inventory;
        this.findings = findings;
        this.verdict = verdict;
    }

    void run(BothSides<PgConnection> sides) {
        snapshots.beginTransaction(sides.source());
        snapshots.beginTransaction(sides.target());
        DifferenceStore store = verify.state().withConnection(sides.target()).differences();
        Set<String> reported = store.names(Kind.DEFINITION);
        long compared = inventory.count();
        // A cutover has just compared the definitions.
        if (!verify.forCutover() && !verify.settings().noSchema()) {
            recorded.put(Kind.DEFINITION, reported);
            compared = Math.max(compared, compareDefinitions(sides));
            reported = found.values().stream().map(Entry::name).collect(toSet());
        }
        recorded.put(Kind.MISSING, store.names(Kind.MISSING));
        for (UnreplicatedObject unreplicatedObject : inventory.unreplicated()) {
            if (isReported(unreplicatedObject, reported)) {
                found.put(unreplicatedObject.difference(), unreplicatedObject.entry());
            }
        }
        Stream.of(sides.source(), sides.target()).forEach(connection -> connection.execute("COMMIT"));
        conclude(compared);
    }

    /**
     * Returns whether an unreplicated object is reported as a difference. Without event triggers, {@code run} notices a
     * new sequence only after some seconds, so that is not reported; its value is still compared.
     */
    private boolean isReported(UnreplicatedObject unreplicatedObject, Set<String> reported) {
        return switch (unreplicatedObject.kind()) {
            case OBJECT -> !reported.contains(unreplicatedObject.identity());
            case ROWS -> true;
            case VALUE -> verify.forCutover() || verify.settings().capturesDdl();
        };
    }

    /** Compares the definitions, and returns how many there are. */
    private int compareDefinitions(BothSides<PgConnection> sides) {
        SchemaComparison comparison = new SchemaComparison(sides, verify.settings(), verify.id());
        findings.leaveOut("objects that only the target has", comparison.onlyOnTarget());
        findings.leaveOut("definitions that the two versions may word differently", comparison.versionDifferences());
        findings.leaveOut("what the target's administrator chooses", comparison.allowedDifferences());
        findings.leaveOut("parts of the schema that filters change", comparison.filtered());
        comparison.mismatches().forEach(mismatch -> found.put(mismatch.difference(), mismatch.entry()));
        return comparison.count();
    }

    /**
     * Decides or postpones the verdict. A difference counts only if two rounds find it, because the server prints
     * definitions from its newest catalog, whatever the snapshot.
     */
    private void conclude(long compared) {
        Set<Difference> earlier = verdict.unconfirmed()
                .map(first -> Set.copyOf(first.differences()))
                .orElse(Set.of());
        List<Difference> confirmed =
                found.keySet().stream().filter(earlier::contains).toList();
        if (confirmed.isEmpty() && !found.isEmpty()) {
            DifferenceCollector all = new DifferenceCollector(Integer.MAX_VALUE);
            found.keySet().forEach(all::add);
            verdict.postponeToConfirm(all);
            return;
        }
        DifferenceCollector differences =
                new DifferenceCollector(verify.options().maxKeys());
        differences.countCompared(compared);
        confirmed.forEach(differences::add);
        if (snapshots.unappliedTables().mayChangeSchema()) {
            verdict.decide(
                    differences,
                    Comparison.Outcome.BEHIND,
                    "DDL may be waiting, since " + snapshots.notApplying().orElseThrow() + ".");
        } else {
            recorded.forEach((kind, names) -> saveResult(kind, names, earlier));
            verdict.decide(differences, Comparison.Outcome.DIFFERENT, "");
        }
    }

    private void saveResult(Kind kind, Set<String> recordedNames, Set<Difference> seenBefore) {
        Set<String> repaired = new HashSet<>(recordedNames);
        found.values().stream().filter(entry -> entry.kind() == kind).forEach(entry -> repaired.remove(entry.name()));
        List<Entry> confirmed = found.entrySet().stream()
                .filter(each -> each.getValue().kind() == kind && seenBefore.contains(each.getKey()))
                .map(Map.Entry::getValue)
                .toList();
        findings.setSchemaResult(kind, new VerifyFindings.SchemaResult(confirmed, repaired));
    }
}
