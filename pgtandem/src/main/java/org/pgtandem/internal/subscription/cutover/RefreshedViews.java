package org.pgtandem.internal.subscription.cutover;

import static java.util.stream.Collectors.toSet;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.check.inventory.Inventory;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.subscription.verify.CutoverComparison;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.model.PgtandemException;

/**
 * Compares again the materialized views that were created or refreshed on either side since a cutover's checks. The
 * target computes their rows itself, so any refresh can make them differ. Only one thread at a time may use an
 * instance.
 */
final class RefreshedViews {
    /**
     * Reads a version for each view. Every refresh, even a concurrent one, changes the xmin of the view's row in
     * pg_class.
     */
    private static final String VERSIONS =
            "SELECT nspname, relname, c.xmin::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'm'";

    private record Version(Side side, TableName view, String xmin) {}

    /**
     * The differences that were accepted when the command began. The checks clear the acceptance of a view that happens
     * to be equal at that moment, but the view may soon differ again.
     */
    private final Set<String> accepted;

    private Set<Version> compared;

    private RefreshedViews(CutoverSides sides, Set<Version> compared) {
        this.accepted = sides.state().differences().accepted().stream()
                .map(DifferenceStore.Entry::name)
                .collect(toSet());
        this.compared = compared;
    }

    /**
     * Returns an instance that compares only the views refreshed from now on. Call this before the checks, which
     * compare all views.
     */
    static RefreshedViews sinceNow(CutoverSides sides) {
        return new RefreshedViews(sides, versions(sides));
    }

    /**
     * Returns an instance whose first comparison covers all views. A command that continues an interrupted cutover
     * cannot know which views were compared.
     */
    static RefreshedViews all(CutoverSides sides) {
        return new RefreshedViews(sides, Set.of());
    }

    /**
     * Compares the views refreshed since the last call, and records differences in the {@link DifferenceStore}. Call
     * this right after the target has caught up.
     */
    void compare(CutoverSides sides) {
        Set<Version> now = versions(sides);
        Set<TableName> refreshed = now.stream()
                .filter(version -> !compared.contains(version))
                .map(Version::view)
                .filter(view -> !accepted.contains(DifferenceStore.rowsOf(view)))
                .collect(toSet());
        List<TableName> views = refreshed.isEmpty() ? List.of() : comparableViews(sides, refreshed);
        if (!views.isEmpty()) {
            CutoverComparison.ofViews(sides.context(), sides.scope(), views, () -> {
                        new WarmUp(sides).requestRefreshes();
                        new CatchUp(sides).awaitAll(Optional.empty());
                    })
                    .failure()
                    .ifPresent(problem -> {
                        throw PgtandemException.blocked(problem);
                    });
        }
        compared = now;
    }

    private static List<TableName> comparableViews(CutoverSides sides, Set<TableName> views) {
        return Inventory.take(new BothSides<>(sides.source(), sides.target()), sides.subscription())
                .computedRelations()
                .values()
                .stream()
                .filter(views::contains)
                .toList();
    }

    private static Set<Version> versions(CutoverSides sides) {
        return Stream.of(sides.source(), sides.target())
                .flatMap(connection -> connection
                        .query(
                                VERSIONS,
                                row -> new Version(
                                        connection.side(), new TableName(row.text(1), row.text(2)), row.text(3)))
                        .stream())
                .collect(toSet());
    }
}
