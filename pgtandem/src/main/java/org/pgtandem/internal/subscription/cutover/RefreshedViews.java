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
 * Compares again the materialized views that either side has created or refreshed since a cutover's checks. The target
 * computes their rows for itself, so any refresh can make them differ. For one thread at a time.
 */
final class RefreshedViews {
    /** Each refresh writes the view's row in pg_class, a concurrent one too. */
    private static final String VERSIONS =
            "SELECT nspname, relname, c.xmin::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'm'";

    private record Version(Side side, TableName view, String xmin) {}

    /** As of the start. The checks end the acceptance of a view that is equal just then, and it may soon differ again. */
    private final Set<String> accepted;

    private Set<Version> compared;

    private RefreshedViews(CutoverSides sides, Set<Version> compared) {
        this.accepted = sides.state().differences().accepted().stream()
                .map(DifferenceStore.Entry::name)
                .collect(toSet());
        this.compared = compared;
    }

    /** Call before the checks compare all views. */
    static RefreshedViews sinceNow(CutoverSides sides) {
        return new RefreshedViews(sides, versions(sides));
    }

    /** For a command that takes over from another, and cannot know what that one has compared. */
    static RefreshedViews all(CutoverSides sides) {
        return new RefreshedViews(sides, Set.of());
    }

    /** Records what differs in the {@link DifferenceStore}. Call when the run has just caught up. */
    void compare(CutoverSides sides) {
        Set<Version> now = versions(sides);
        Set<TableName> refreshed = now.stream()
                .filter(version -> !compared.contains(version))
                .map(Version::view)
                .filter(view -> !accepted.contains(DifferenceStore.rowsOf(view)))
                .collect(toSet());
        List<TableName> views = refreshed.isEmpty() ? List.of() : meantToBeEqual(sides, refreshed);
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

    private static List<TableName> meantToBeEqual(CutoverSides sides, Set<TableName> views) {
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
