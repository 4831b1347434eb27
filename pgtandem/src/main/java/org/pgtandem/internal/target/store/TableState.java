package org.pgtandem.internal.target.store;

import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.model.TableStatus;

/**
 * Where a table is in its life cycle, with the data that exists only in that state. {@link TableLifecycle} describes
 * the protocol, {@link TableEvent} has the transitions, and {@link StateColumns} the stored form.
 */
public sealed interface TableState {
    /** What the applier does with a change to a table. */
    enum Route {
        /** The applier drops the change, because the snapshot of a later copy will include it. */
        DROP,
        /** The applier stores the change on the target, for the running copy to apply. */
        BUFFER,
        APPLY
    }

    /** How a copy treats the target's table. */
    enum LoadMode {
        /** The table has never been in use, so the copy may truncate it and fill it in several transactions. */
        FILL,
        /** The table has readers, so the copy replaces all rows in one transaction. */
        REPLACE,
        /** Like {@link #REPLACE}, but the copy rewrites only the rows that differ. */
        REPAIR
    }

    /**
     * How a table is to be copied.
     *
     * @param group the copy group. Tables with the same number are copied under one snapshot and become ready together
     */
    record CopyPlan(long group, LoadMode mode) {}

    /** The table's copy has not begun, or has not finished. */
    sealed interface NeedsCopy extends TableState {
        CopyPlan plan();
    }

    /** The table is joining or leaving the publication: its entry there has still to be made or removed. */
    sealed interface JoiningOrLeaving extends TableState {
        PublishingCause cause();
    }

    /** All the table's rows are on the target, as a snapshot of the source sees them. */
    sealed interface HasSnapshot extends NeedsCopy {
        Snapshot snapshot();
    }

    /** The table was added, and has still to be published and created on the target. */
    record Joining(PublishingCause cause, CopyPlan plan) implements NeedsCopy, JoiningOrLeaving {}

    /** The target has the table, but it is missing from the publication or has the wrong entry there. */
    record Republishing(PublishingCause cause, CopyPlan plan) implements NeedsCopy, JoiningOrLeaving {}

    /** The table is published, and waits for a copy worker. */
    record Queued(CopyPlan plan) implements NeedsCopy {}

    /** The table's rows are being loaded. */
    record Copying(CopyPlan plan) implements NeedsCopy {}

    /** The rows have committed, and the indexes are being built. */
    record Loaded(CopyPlan plan, Snapshot snapshot) implements HasSnapshot {}

    /** The buffered changes that the snapshot did not see are being applied. */
    record CatchingUp(CopyPlan plan, Snapshot snapshot) implements HasSnapshot {}

    /** The applier keeps the table up to date. */
    record Ready() implements TableState {}

    /**
     * The table was removed from the subscription, and what pgtandem set up for it on the source has still to be
     * undone.
     */
    record Leaving(PublishingCause cause, boolean hasReaders) implements JoiningOrLeaving {}

    /** Returns whether the target's table has been in use, so that it must never appear empty or half filled. */
    default boolean hasReaders() {
        return !(this instanceof NeedsCopy copy) || copy.plan().mode() != LoadMode.FILL;
    }

    default Route route() {
        if (this instanceof Ready) {
            return Route.APPLY;
        }
        return this instanceof Copying || this instanceof HasSnapshot ? Route.BUFFER : Route.DROP;
    }

    /** Returns the coarser state that users see. */
    default TableStatus.State status() {
        return switch (route()) {
            case DROP -> TableStatus.State.QUEUED;
            case BUFFER -> this instanceof CatchingUp ? TableStatus.State.CATCHING_UP : TableStatus.State.COPYING;
            case APPLY -> TableStatus.State.READY;
        };
    }
}
