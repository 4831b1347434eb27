package org.pgtandem.model;

import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Options for a cutover. Instances are immutable, so each {@code with} method returns a copy. */
public final class CutoverOptions {
    /** The part of the old primary that stops accepting writes. */
    public enum Fence {
        /** The whole database. */
        DATABASE,
        /**
         * Only the subscription's tables. In a table with a row filter, only the rows that match the filter are fenced.
         */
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

    /**
     * Returns options that make the target the primary, with no reverse replication and at most 30 seconds without
     * writes.
     */
    public static CutoverOptions defaults() {
        return new CutoverOptions(false, false, Duration.ofSeconds(30), null, new Hooks(null, null, null));
    }

    /** Sets whether the run replicates from the new primary back to the old one after the cutover. */
    public CutoverOptions withReverse(boolean reverse) {
        return new CutoverOptions(reverse, failback, maxDowntime, fence, hooks);
    }

    /**
     * Sets whether to make the subscription's source the primary again, after a cutover with reverse replication.
     * Otherwise a cutover makes the subscription's target the primary. In both cases, nothing changes if that side is
     * already the primary.
     */
    public CutoverOptions withFailback(boolean failback) {
        return new CutoverOptions(reverse, failback, maxDowntime, fence, hooks);
    }

    /**
     * Limits the pause in writes. If the target has not caught up this long after writes paused, the cutover is aborted
     * and the fence is lifted.
     */
    public CutoverOptions withMaxDowntime(Duration maxDowntime) {
        if (maxDowntime.isNegative() || maxDowntime.isZero()) {
            throw PgtandemException.refused("--max-downtime must be more than zero", null, null);
        }
        return new CutoverOptions(reverse, failback, maxDowntime, fence, hooks);
    }

    /**
     * Sets what to fence. The default is {@link Fence#SELECTION} if the subscription has row filters, and otherwise
     * {@link Fence#DATABASE}.
     */
    public CutoverOptions withFence(Fence fence) {
        return new CutoverOptions(reverse, failback, maxDowntime, fence, hooks);
    }

    /**
     * Sets a hook that runs just before the source is fenced, for example to pause a connection pooler. Its time counts
     * towards {@link #maxDowntime}: it runs on a separate thread, which is interrupted at that limit. If the hook
     * throws, the cutover is aborted.
     */
    public CutoverOptions withBeforeFence(Runnable beforeFence) {
        return with(new Hooks(beforeFence, hooks.onReady(), hooks.onAbort()));
    }

    /**
     * Sets a hook that runs as soon as the new primary accepts writes, for example to repoint a connection pooler. It
     * runs on the calling thread. If the hook throws, the cutover stays unfinished, and the next cutover call runs the
     * hook again.
     */
    public CutoverOptions withOnReady(Runnable onReady) {
        return with(new Hooks(hooks.beforeFence(), onReady, hooks.onAbort()));
    }

    /**
     * Sets a hook that runs once an aborted cutover has lifted its fence, for example to resume a connection pooler. It
     * runs on the calling thread. If the hook throws, the next cutover or abort runs it again.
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

    /** Returns what to fence, or empty if the default applies. */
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
