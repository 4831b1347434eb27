package org.pgtandem.internal.runtime;

import java.util.concurrent.FutureTask;
import java.util.function.Function;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.util.Waits;

/**
 * A pair of values, one for the source and one for the target, such as their connections or their results for one
 * query.
 */
public record BothSides<T>(T source, T target) {
    /**
     * Runs a function on both connections concurrently, and returns both results. If either call fails, the source
     * connection may be left closed.
     */
    public static <T> BothSides<T> queryBoth(BothSides<PgConnection> sides, Function<PgConnection, T> query) {
        FutureTask<T> ofSource = new FutureTask<>(() -> query.apply(sides.source()));
        try (Scope scope = new Scope()) {
            scope.spawn("source", ofSource);
            try {
                T ofTarget = query.apply(sides.target());
                return new BothSides<>(Waits.result(ofSource), ofTarget);
            } finally {
                if (!ofSource.isDone()) {
                    sides.source().close();
                }
            }
        }
    }

    public T on(Side side) {
        return side == Side.SOURCE ? source : target;
    }
}
