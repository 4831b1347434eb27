package org.pgtandem.internal.subscription;

import java.util.Optional;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.target.store.CutoverStore;
import org.pgtandem.internal.util.Lazy;

/**
 * The direction in which a subscription currently runs. After a cutover with a reverse subscription, the same
 * {@code --source} and {@code --target} still work: they then select the reverse subscription, which runs from the old
 * target to the old source.
 *
 * @param reversed whether the context has the given source and target swapped
 */
public record Direction(CommandContext context, boolean reversed) {
    /**
     * Finds the direction. If a database cannot be reached, this returns the direction as given, and leaves it to the
     * command to report the failure. Otherwise the command's first connection to the target is the one used here.
     */
    public static Direction find(CommandContext given, Scope scope) {
        try {
            PgConnection target = scope.open(given.target(), "pgtandem lookup");
            Direction direction = find(given, target, scope);
            if (direction.reversed()) {
                target.close();
            } else {
                scope.handOver(target);
            }
            return direction;
        } catch (DatabaseException unreachable) {
            return new Direction(given, false);
        }
    }

    /**
     * Finds the direction, using an open connection to the target. This connects to the source only if the target has
     * been through a cutover.
     */
    public static Direction find(CommandContext given, PgConnection target, Scope scope) {
        try (Scope lookupScope = scope.child()) {
            return of(given, target, new Lazy<>(() -> lookupScope.open(given.source(), "pgtandem lookup")), false);
        } catch (DatabaseException failure) {
            if (failure.side() == Side.TARGET) {
                throw failure;
            }
            return new Direction(given, false);
        }
    }

    /**
     * Finds the direction for {@code cutover}. An unfinished cutover keeps its direction, because it must be finished
     * before a cutover the other way can begin.
     */
    public static Direction ofCutover(CommandContext given, PgConnection target, PgConnection source) {
        Optional<CutoverStore.Entry> reverseCutover = new CutoverStore(source, given.name()).findFrom(() -> target);
        boolean reverseIsUnfinished =
                reverseCutover.filter(entry -> !entry.finished()).isPresent();
        return reverseIsUnfinished ? new Direction(given.reversed(), true) : of(given, target, () -> source, true);
    }

    private static Direction of(
            CommandContext given, PgConnection target, Supplier<PgConnection> source, boolean onlyFinished) {
        Optional<CutoverStore.Entry> forwardCutover = new CutoverStore(target, given.name())
                .findFrom(source)
                .filter(entry -> entry.reverseId().isPresent() && (entry.finished() || !onlyFinished));
        boolean reversed = forwardCutover.isPresent()
                && new CutoverStore(source.get(), given.name())
                        .find()
                        .filter(reverseCutover -> reverseCutover.undoes(forwardCutover.get())
                                && reverseCutover.reverseId().isPresent())
                        .isEmpty();
        return new Direction(reversed ? given.reversed() : given, reversed);
    }
}
