package org.pgtandem.model;

import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** How to cut over. Immutable. */
public final class CutoverOptions {
    /** What stops taking writes on the old primary. */
    public enum Fence {
        /** The whole database. */
        DATABASE,
        /** Only the subscription's tables, and of a table with a row filter only the rows that pass it. */
        SELECTION
    }

    private record Hooks(
            @Nullable Runnable beforeFence,
            @Nullable Runnable onReady,
            @Nullable Runnable onAbort) {}

    private final boolean reverse;
    private final boolean failback;
    private final Duration maxDowntime;
    private final @Nullable Fence fence;
    private final Hooks hooks;

    private CutoverOptions(
            boolean reverse, boolean failback, Duration maxDowntime, @Nullable Fence fence, Hooks hooks) {
        this.reverse = reverse;
        this.failback = failback;
        this.maxDowntime = maxDowntime;
        this.fence = fence;
        this.hooks = hooks;
    }

    /** From the source to the target, with no way back, and at most 30 seconds without writes. */
    public static CutoverOptions defaults() {
        return new CutoverOptions(false, false, Duration.ofSeconds(30), null, new Hooks(null, null, null));
    }

    /** Whether the run then replicates from the new primary back to the old one. */
    public CutoverOptions withReverse(boolean reverse) {
        return new CutoverOptions(reverse, failback, maxDowntime, fence, hooks);
    }

    /**
     * Whether to make the subscription's source the primary again, after a cutover with a way back. Without this, a
     * cutover makes the subscription's target the primary. Either changes nothing if that side is the primary already.
     */
    public CutoverOptions withFailback(boolean failback) {
        return new CutoverOptions(reverse, failback, maxDowntime, fence, hooks);
    }

    /** If the target is not complete this long after writes paused, the fence is lifted. */
    public CutoverOptions withMaxDowntime(Duration maxDowntime) {
        if (maxDowntime.isNegative() || maxDowntime.isZero()) {
            throw PgtandemException.refused("--max-downtime must be more than zero", null, null);
        }
        return new CutoverOptions(reverse, failback, maxDowntime, fence, hooks);
    }

    /** What to fence. The default is {@link Fence#SELECTION} if the subscription has row filters. */
    public CutoverOptions withFence(Fence fence) {
        return new CutoverOptions(reverse, failback, maxDowntime, fence, hooks);
    }

    /**
     * Work to do just before the fence goes up, such as pausing a pooler. Its time counts towards {@link
     * #maxDowntime}: it runs on a thread of its own, which is interrupted at that limit. If it throws, the cutover is
     * aborted.
     */
    public CutoverOptions withBeforeFence(Runnable beforeFence) {
        return with(new Hooks(beforeFence, hooks.onReady(), hooks.onAbort()));
    }

    /**
     * Work to do as soon as the new primary takes writes, such as repointing a pooler. It runs on the calling thread. If
     * it throws, the cutover stays unfinished, and the next call runs it again.
     */
    public CutoverOptions withOnReady(Runnable onReady) {
        return with(new Hooks(hooks.beforeFence(), onReady, hooks.onAbort()));
    }

    /**
     * Work to do once an aborted cutover has lifted its fence, such as resuming a pooler. It runs on the calling thread.
     * If it throws, the next call or abort runs it again.
     */
    public CutoverOptions withOnAbort(Runnable onAbort) {
        return with(new Hooks(hooks.beforeFence(), hooks.onReady(), onAbort));
    }

    private CutoverOptions with(Hooks changed) {
        return new CutoverOptions(reverse, failback, maxDowntime, fence, changed);
    }

    public boolean reverse() {
        return reverse;
    }

    public boolean failback() {
        return failback;
    }

    public Duration maxDowntime() {
        return maxDowntime;
    }

    /** Empty if the choice is left to the cutover. */
    public Optional<Fence> fence() {
        return Optional.ofNullable(fence);
    }

    public Optional<Runnable> beforeFence() {
        return Optional.ofNullable(hooks.beforeFence());
    }

    public Optional<Runnable> onReady() {
        return Optional.ofNullable(hooks.onReady());
    }

    public Optional<Runnable> onAbort() {
        return Optional.ofNullable(hooks.onAbort());
    }
}
