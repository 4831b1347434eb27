package org.pgtandem.internal.subscription.verify;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.pgtandem.internal.check.inventory.Omission;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.Problem;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.model.VerifyReport;

/**
 * The part of a verify that every cutover does while the application is still writing: it takes the inventory, and
 * compares the rows that the target computes itself. It reads no replicated table. Differences are recorded in the
 * {@link DifferenceStore}.
 *
 * @param failure present if the comparison could not be made
 * @param leftOut a line for each reason to leave objects out, as in a verify's report
 */
public record CutoverComparison(Optional<Problem> failure, List<String> leftOut) {
    /**
     * Compares, and if anything differs, catches up and compares once more. A {@code run} must be applying changes.
     *
     * @param catchUp does what {@code wait} does. Some objects reach the target only when {@code run} next reads the
     *     catalogs
     */
    public static CutoverComparison run(CommandContext context, Scope scope, Runnable catchUp) {
        return run(context, scope, VerifyOptions.defaults(), catchUp);
    }

    /** Compares only the rows of the given materialized views, of which there must be at least one. */
    public static CutoverComparison ofViews(
            CommandContext context, Scope scope, List<TableName> views, Runnable catchUp) {
        return run(
                context,
                scope,
                VerifyOptions.defaults().only(views.stream().map(TableName::sql).toList()),
                catchUp);
    }

    private static CutoverComparison run(CommandContext context, Scope scope, VerifyOptions options, Runnable catchUp) {
        VerifyReport report = compare(context, scope, options);
        if (report.comparisons().stream()
                .anyMatch(each -> !each.isEqual() && each.outcome() != Comparison.Outcome.ACCEPTED)) {
            catchUp.run();
            report = compare(context, scope, options);
        }
        Optional<Problem> failure = report.comparisons().stream()
                .filter(each -> each.outcome() == Comparison.Outcome.BEHIND
                        || (each.outcome() == Comparison.Outcome.NOT_COMPARED
                                && each.subject() == Comparison.Subject.SCHEMA))
                .findFirst()
                .map(each -> Problem.of(
                        "could not compare "
                                + (each.subject() == Comparison.Subject.SCHEMA ? "the schemas" : each.name()),
                        each.reason(),
                        "Run `pgtandem wait`, and try again."));
        return new CutoverComparison(
                failure,
                report.leftOut().stream()
                        .filter(line -> Stream.of(Omission.values())
                                .noneMatch(
                                        reason -> !reason.remainsAfterCutover() && line.startsWith(reason.toString())))
                        .toList());
    }

    private static VerifyReport compare(CommandContext context, Scope scope, VerifyOptions options) {
        try (Scope compareScope = scope.child()) {
            return Verification.forCutover(context, options, compareScope).run();
        }
    }
}
