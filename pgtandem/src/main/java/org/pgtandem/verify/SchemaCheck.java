package org.pgtandem.verify;

import static java.util.stream.Collectors.toSet;

import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.connect.Both;
import org.pgtandem.connect.Database;
import org.pgtandem.inventory.Gap;
import org.pgtandem.inventory.Inventory;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.Difference;
import org.pgtandem.schema.SchemaComparison;
import org.pgtandem.state.DifferenceStore;
import org.pgtandem.state.DifferenceStore.Entry;
import org.pgtandem.state.DifferenceStore.Kind;

/**
 * Compares the two catalogs at one moment: the definitions of what the copy means to carry, and the inventory for all else.
 * A missing object that both find is the former's, as it is when {@code wait} finds it, so that it is accepted only once.
 */
final class SchemaCheck {
    private final Job job;
    private final Moment moment;
    private final Inventory inventory;
    private final Findings findings;
    private final Verdict verdict;
    private final Map<Difference, Entry> found = new LinkedHashMap<>();

    /** For each kind that is compared, the names that were recorded at the moment. */
    private final Map<Kind, Set<String>> recorded = new LinkedHashMap<>();

    SchemaCheck(Job job, Moment moment, Inventory inventory, Findings findings, Verdict verdict) {
        this.job = job;
        this.moment = moment;
        this.inventory = inventory;
        this.findings = findings;
        this.verdict = verdict;
    }

    void run(Both<Database> sides) {
        moment.enter(sides.source());
        moment.enter(sides.target());
        DifferenceStore store = new DifferenceStore(sides.target(), job.id());
        Set<String> reported = store.names(Kind.DEFINITION);
        long compared = inventory.count();
        // A cutover has just compared the definitions.
        if (!job.forCutover() && !job.settings().noSchema()) {
            recorded.put(Kind.DEFINITION, reported);
            compared = Math.max(compared, compareDefinitions(sides));
            reported = found.values().stream().map(Entry::name).collect(toSet());
        }
        recorded.put(Kind.MISSING, store.names(Kind.MISSING));
        for (Gap gap : inventory.gaps()) {
            if (counts(gap, reported)) {
                found.put(gap.difference(), gap.entry());
            }
        }
        Stream.of(sides.source(), sides.target()).forEach(database -> database.execute("COMMIT"));
        conclude(compared);
    }

    /** Without event triggers, the run lists a sequence some seconds late. Its value is compared meanwhile. */
    private boolean counts(Gap gap, Set<String> reported) {
        return switch (gap.kind()) {
            case OBJECT -> !reported.contains(gap.identity());
            case ROWS -> true;
            case VALUE -> job.forCutover() || job.settings().capturesDdl();
        };
    }

    /** Returns how many there are. */
    private int compareDefinitions(Both<Database> sides) {
        SchemaComparison comparison = new SchemaComparison(sides, job.settings(), job.id());
        findings.leaveOut("objects that only the target has", comparison.targetsOwn());
        findings.leaveOut("definitions that the two versions may word differently", comparison.reworded());
        findings.leaveOut("what the target's administrator chooses", comparison.targetsChoices());
        findings.leaveOut("parts of the schema that filters change", comparison.filtered());
        comparison.mismatches().forEach(mismatch -> found.put(mismatch.difference(), mismatch.entry()));
        return comparison.count();
    }

    /** The server words definitions by its newest catalog, whatever the snapshot. So a difference must be seen twice. */
    private void conclude(long compared) {
        Set<Difference> earlier = verdict.suspicion()
                .map(first -> Set.copyOf(first.differences()))
                .orElse(Set.of());
        List<Difference> lasting =
                found.keySet().stream().filter(earlier::contains).toList();
        if (lasting.isEmpty() && !found.isEmpty()) {
            Tally all = new Tally(Integer.MAX_VALUE);
            found.keySet().forEach(all::add);
            verdict.suspect(all);
            return;
        }
        Tally tally = new Tally(job.options().maxKeys());
        tally.countCompared(compared);
        lasting.forEach(tally::add);
        if (moment.backlog().mayChangeSchema()) {
            verdict.reach(
                    tally,
                    Comparison.Outcome.BEHIND,
                    "DDL may be waiting, since " + moment.standstill().orElseThrow() + ".");
        } else {
            recorded.forEach((kind, names) -> note(kind, names, earlier));
            verdict.reach(tally, Comparison.Outcome.DIFFERENT, "");
        }
    }

    private void note(Kind kind, Set<String> recordedNames, Set<Difference> seenBefore) {
        Set<String> repaired = new HashSet<>(recordedNames);
        found.values().stream().filter(entry -> entry.kind() == kind).forEach(entry -> repaired.remove(entry.name()));
        List<Entry> lasting = found.entrySet().stream()
                .filter(each -> each.getValue().kind() == kind && seenBefore.contains(each.getKey()))
                .map(Map.Entry::getValue)
                .toList();
        findings.noteSchema(kind, new Findings.SchemaNews(lasting, repaired));
    }
}
