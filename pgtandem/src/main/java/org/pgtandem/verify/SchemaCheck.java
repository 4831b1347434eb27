package org.pgtandem.verify;

import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.connect.Both;
import org.pgtandem.connect.Database;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.Difference;
import org.pgtandem.schema.SchemaComparison;
import org.pgtandem.state.StepStore;
import org.pgtandem.state.TableStore;

/** Compares the two catalogs at one moment. */
final class SchemaCheck {
    private final Job job;
    private final Moment moment;
    private final Findings findings;
    private final Verdict verdict;

    SchemaCheck(Job job, Moment moment, Findings findings, Verdict verdict) {
        this.job = job;
        this.moment = moment;
        this.findings = findings;
        this.verdict = verdict;
    }

    void run(Both<Database> sides) {
        moment.enter(sides.source());
        moment.enter(sides.target());
        TableStore tables = new TableStore(sides.target(), job.id());
        long steps = new StepStore(sides.target(), job.id()).count();
        String unfinished = "Parts of it are still to be made. `pgtandem wait` waits for that.";
        if (steps == 0) {
            compare(sides, tables);
        } else if (tables.readyVersion().isPresent()) {
            verdict.setBack(unfinished);
        } else {
            verdict.reach(Comparison.Outcome.NOT_COMPARED, unfinished);
        }
        Stream.of(sides.source(), sides.target()).forEach(database -> database.execute("COMMIT"));
    }

    private void compare(Both<Database> sides, TableStore tables) {
        SchemaComparison comparison = new SchemaComparison(sides, job.settings(), job.id());
        findings.leaveOut("objects that only the target has", comparison.targetsOwn());
        findings.leaveOut("definitions that the two versions may word differently", comparison.reworded());
        findings.leaveOut("what the target's administrator chooses", comparison.targetsChoices());
        findings.leaveOut("parts of the schema that filters change", comparison.filtered());
        findings.leaveOut("sequences that only unselected tables draw from", comparison.unfollowed());
        conclude(comparison.differences(), comparison.count());
    }

    /** The server words definitions by its newest catalog, whatever the snapshot. So a difference must be seen twice. */
    private void conclude(List<Difference> differences, long compared) {
        Set<Difference> earlier = verdict.suspicion()
                .map(first -> Set.copyOf(first.differences()))
                .orElse(Set.of());
        List<Difference> lasting =
                differences.stream().filter(earlier::contains).toList();
        if (lasting.isEmpty() && !differences.isEmpty()) {
            Tally all = new Tally(Integer.MAX_VALUE);
            differences.forEach(all::add);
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
            verdict.reach(tally, Comparison.Outcome.DIFFERENT, "");
        }
    }
}
