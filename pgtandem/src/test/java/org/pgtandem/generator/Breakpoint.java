package org.pgtandem.generator;

import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.runtime.FaultPoint;

/**
 * Holds the next of the run's threads that comes to one fault point.
 *
 * <p>The script's thread arms and releases it. The run's threads call {@link #arriveAt}, and continue when its result completes.
 */
final class Breakpoint {
    private @Nullable FaultPoint point;
    private @Nullable CompletableFuture<Boolean> held;

    synchronized void arm(FaultPoint point) {
        release();
        this.point = point;
    }

    synchronized CompletableFuture<Boolean> arriveAt(FaultPoint reached) {
        if (reached != point || held != null) {
            return CompletableFuture.completedFuture(true);
        }
        held = new CompletableFuture<>();
        return held;
    }

    synchronized boolean isAwaitingArrival() {
        return point != null && held == null;
    }

    synchronized Optional<FaultPoint> heldPoint() {
        return Optional.ofNullable(held == null ? null : point);
    }

    synchronized void release() {
        if (held != null) {
            held.complete(true);
        }
        held = null;
        point = null;
    }
}
