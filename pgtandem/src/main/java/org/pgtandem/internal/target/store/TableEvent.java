package org.pgtandem.internal.target.store;

import java.util.Optional;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.target.store.TableState.CatchingUp;
import org.pgtandem.internal.target.store.TableState.CopyPlan;
import org.pgtandem.internal.target.store.TableState.Copying;
import org.pgtandem.internal.target.store.TableState.HasSnapshot;
import org.pgtandem.internal.target.store.TableState.Joining;
import org.pgtandem.internal.target.store.TableState.JoiningOrLeaving;
import org.pgtandem.internal.target.store.TableState.Leaving;
import org.pgtandem.internal.target.store.TableState.LoadMode;
import org.pgtandem.internal.target.store.TableState.Loaded;
import org.pgtandem.internal.target.store.TableState.Queued;
import org.pgtandem.internal.target.store.TableState.Ready;
import org.pgtandem.internal.target.store.TableState.Republishing;

/** The transitions between {@link TableState}s, as pure functions. {@link TableLifecycle} stores their results. */
sealed interface TableEvent {
    /** Returns the next state, or nothing if this event cannot happen in the given one. */
    Optional<TableState> applyTo(TableState state);

    /**
     * Returns whether the event raises the table's attempt number, after which no earlier work on the table can commit.
     */
    default boolean raisesAttempt() {
        return false;
    }

    /**
     * The table must be copied from the start, in the given copy group.
     *
     * @param repair whether to rewrite only the rows that differ. This matters only for a table that has readers
     */
    record Requeued(long group, boolean repair) implements TableEvent {
        @Override
        public Optional<TableState> applyTo(TableState state) {
            LoadMode withReaders = repair ? LoadMode.REPAIR : LoadMode.REPLACE;
            CopyPlan plan = new CopyPlan(group, state.hasReaders() ? withReaders : LoadMode.FILL);
            if (state instanceof Joining joining) {
                return Optional.of(new Joining(joining.cause(), plan));
            }
            if (state instanceof Republishing republishing) {
                return Optional.of(new Republishing(republishing.cause(), plan));
            }
            return state instanceof Leaving ? Optional.empty() : Optional.of(new Queued(plan));
        }

        @Override
        public boolean raisesAttempt() {
            return true;
        }
    }

    /**
     * The table is missing from the publication. The stream has then missed changes, so the table must be requeued
     * before this event.
     */
    record Unpublished(PublishingCause cause) implements TableEvent {
        @Override
        public Optional<TableState> applyTo(TableState state) {
            if (state instanceof Queued queued) {
                return Optional.of(new Republishing(cause, queued.plan()));
            }
            return state instanceof JoiningOrLeaving ? Optional.of(state) : Optional.empty();
        }
    }

    /**
     * The table is published, and the target has its definition.
     *
     * @param existed whether the target had the table before. A table that was just created has no readers
     */
    record Admitted(boolean existed) implements TableEvent {
        @Override
        public Optional<TableState> applyTo(TableState state) {
            if (state instanceof Joining joining) {
                CopyPlan plan = joining.plan();
                return Optional.of(new Queued(existed ? plan : new CopyPlan(plan.group(), LoadMode.FILL)));
            }
            return state instanceof Republishing republishing
                    ? Optional.of(new Queued(republishing.plan()))
                    : Optional.empty();
        }
    }

    /** A copy worker has started on the table. Whatever an earlier attempt committed is kept. */
    record CopyBegun() implements TableEvent {
        @Override
        public Optional<TableState> applyTo(TableState state) {
            if (state instanceof Queued queued) {
                return Optional.of(new Copying(queued.plan()));
            }
            return state.route() == TableState.Route.BUFFER ? Optional.of(state) : Optional.empty();
        }

        @Override
        public boolean raisesAttempt() {
            return true;
        }
    }

    /**
     * All rows are loaded. This can happen to a loaded table too: it is loaded again if another table of its group was
     * not yet loaded.
     */
    record RowsLoaded(Snapshot snapshot) implements TableEvent {
        @Override
        public Optional<TableState> applyTo(TableState state) {
            if (state instanceof Copying copying) {
                return Optional.of(new Loaded(copying.plan(), snapshot));
            }
            return state instanceof HasSnapshot earlier
                    ? Optional.of(new Loaded(earlier.plan(), snapshot))
                    : Optional.empty();
        }
    }

    record IndexesBuilt() implements TableEvent {
        @Override
        public Optional<TableState> applyTo(TableState state) {
            return state instanceof HasSnapshot loaded
                    ? Optional.of(new CatchingUp(loaded.plan(), loaded.snapshot()))
                    : Optional.empty();
        }
    }

    /** The last buffered change has been applied. */
    record CaughtUp() implements TableEvent {
        @Override
        public Optional<TableState> applyTo(TableState state) {
            return state instanceof CatchingUp ? Optional.of(new Ready()) : Optional.empty();
        }
    }

    record Removed(PublishingCause cause) implements TableEvent {
        @Override
        public Optional<TableState> applyTo(TableState state) {
            return Optional.of(new Leaving(cause, state.hasReaders()));
        }

        @Override
        public boolean raisesAttempt() {
            return true;
        }
    }
}
