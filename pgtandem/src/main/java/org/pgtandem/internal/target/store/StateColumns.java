package org.pgtandem.internal.target.store;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;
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
import org.pgtandem.internal.target.store.TableState.NeedsCopy;
import org.pgtandem.internal.target.store.TableState.Queued;
import org.pgtandem.internal.target.store.TableState.Ready;
import org.pgtandem.internal.target.store.TableState.Republishing;
import org.pgtandem.model.TableStatus;

/**
 * The stored form of a {@link TableState}. Each component corresponds to a column of {@code pgtandem.tables}.
 *
 * @param publicationState the column {@code standing}
 * @param request null if the state does not use the column, which then keeps its value
 * @param copyGroup null if the state does not use the column, which then keeps its value
 * @param repair the column {@code mend}: whether the copy rewrites only the rows that differ
 */
record StateColumns(
        PublicationState publicationState,
        TableStatus.State state,
        @Nullable Long request,
        @Nullable Long copyGroup,
        boolean hasReaders,
        boolean repair,
        @Nullable Snapshot snapshot) {
    /**
     * The values of the column {@code standing}. With any value but {@code MEMBER}, the column {@code state} is
     * {@code QUEUED}.
     */
    enum PublicationState {
        MEMBER,
        JOINING,
        REPUBLISHING,
        LEAVING
    }

    /**
     * The copy group of a leaving table. Groups are numbered by table OID and no table has the OID 0, so no copy ever
     * includes this group.
     */
    private static final Long NO_GROUP = 0L;

    static StateColumns of(TableState state) {
        CopyPlan plan = state instanceof NeedsCopy copy ? copy.plan() : null;
        Long withoutPlan = state instanceof Leaving ? NO_GROUP : null;
        return new StateColumns(
                publicationStateOf(state),
                state.status(),
                state instanceof JoiningOrLeaving joiningOrLeaving
                        ? joiningOrLeaving.cause().stored()
                        : null,
                plan == null ? withoutPlan : Long.valueOf(plan.group()),
                state.hasReaders(),
                plan != null && plan.mode() == LoadMode.REPAIR,
                state instanceof HasSnapshot loaded ? loaded.snapshot() : null);
    }

    TableState toState() {
        return switch (publicationState) {
            case JOINING -> new Joining(new PublishingCause(requireNonNull(request)), plan());
            case REPUBLISHING -> new Republishing(new PublishingCause(requireNonNull(request)), plan());
            case LEAVING -> new Leaving(new PublishingCause(requireNonNull(request)), hasReaders);
            case MEMBER ->
                switch (state) {
                    case QUEUED -> new Queued(plan());
                    case COPYING -> snapshot == null ? new Copying(plan()) : new Loaded(plan(), snapshot);
                    case CATCHING_UP -> snapshot == null ? new Copying(plan()) : new CatchingUp(plan(), snapshot);
                    case READY -> new Ready();
                    case BLOCKED -> throw new IllegalStateException("the state BLOCKED is never stored");
                };
        };
    }

    private CopyPlan plan() {
        LoadMode withReaders = repair ? LoadMode.REPAIR : LoadMode.REPLACE;
        return new CopyPlan(requireNonNull(copyGroup), hasReaders ? withReaders : LoadMode.FILL);
    }

    private static PublicationState publicationStateOf(TableState state) {
        if (state instanceof Joining) {
            return PublicationState.JOINING;
        }
        if (state instanceof Republishing) {
            return PublicationState.REPUBLISHING;
        }
        return state instanceof Leaving ? PublicationState.LEAVING : PublicationState.MEMBER;
    }
}
