package org.pgtandem.internal.target.store;

import org.pgtandem.internal.pg.PgConnection;

/**
 * Gives access to one subscription's stored state, through one connection to its target. It is the only way for other
 * packages to get the stores below, each of which reads and writes one part of the {@code pgtandem} schema.
 *
 * <p>This class caches nothing and opens no transaction. A write joins whatever transaction the connection has open, so
 * state commits atomically with the rows that it describes. Like its connection, an instance is for one thread at a
 * time.
 */
public final class SubscriptionState {
    private final PgConnection target;
    private final String id;

    public SubscriptionState(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** Returns the same subscription's state as another connection sees it. */
    public SubscriptionState withConnection(PgConnection connection) {
        return new SubscriptionState(connection, id);
    }

    /** Each table's definition and its state in the life cycle. */
    public TableStore tables() {
        return new TableStore(target, id);
    }

    /** Returns a life cycle for use on the applier's thread, or while no applier runs. */
    public TableLifecycle lifecycle() {
        return new TableLifecycle(target, id, null);
    }

    /** Returns a life cycle for use on another thread, while the applier runs. */
    public TableLifecycle lifecycle(TableLifecycle.Session session) {
        return new TableLifecycle(target, id, session);
    }

    /** The tables that may differ from the source's. */
    public VerifyMarkStore verifyMarks() {
        return new VerifyMarkStore(target, id);
    }

    /** The tables that were removed, and the partitioned tables that were added as a whole. */
    public MemberStore members() {
        return new MemberStore(target, id);
    }

    /** The ranges of large tables' copies. */
    public RangeStore ranges() {
        return new RangeStore(target, id);
    }

    /** The buffered changes of tables that are being copied. */
    public BufferStore bufferedChanges() {
        return new BufferStore(target, id);
    }

    /** Row filters and column lists. */
    public FilterStore filters() {
        return new FilterStore(target, id);
    }

    /** The LSN up to which the stream has been applied. */
    public PositionStore position() {
        return new PositionStore(target, id);
    }

    /** The part of the stream that is stored but not applied yet. */
    public ParkStore parked() {
        return new ParkStore(target, id);
    }

    /** The parts of a parallel batch that have committed. */
    public CommittedPartStore committedParts() {
        return new CommittedPartStore(target, id);
    }

    /** The schema steps that have not run yet. */
    public StepStore steps() {
        return new StepStore(target, id);
    }

    /** The target's counterparts of the source's sequences, views and partitioned tables. */
    public RelationStore relations() {
        return new RelationStore(target, id);
    }

    /** The result of the last pass over all sequences. */
    public SequenceRoundStore sequenceRounds() {
        return new SequenceRoundStore(target, id);
    }

    /** The source's schema as it was when the target last matched it. */
    public BaselineStore baseline() {
        return new BaselineStore(target, id);
    }

    /** The source's role names as they were when the target last matched them. */
    public RoleStore roles() {
        return new RoleStore(target, id);
    }

    /** The DDL that another subscription between the same databases has already run. */
    public ReplayedStore replayed() {
        return new ReplayedStore(target, id);
    }

    /** The requests that other commands have made of {@code run}. */
    public RequestStore requests() {
        return new RequestStore(target, id);
    }

    /** The source's schema as the target last followed it. */
    public ModelStore model() {
        return new ModelStore(target, id);
    }

    /** The unresolved errors. */
    public ProblemStore problems() {
        return new ProblemStore(target, id);
    }

    /** Conflict counts, and transactions to skip among buffered changes. */
    public ConflictStore conflicts() {
        return new ConflictStore(target, id);
    }

    /** The known differences between the two databases. */
    public DifferenceStore differences() {
        return new DifferenceStore(target, id);
    }

    /** The known differences in tables' rows. */
    public RowDifferences rowDifferences() {
        return new RowDifferences(target, id);
    }

    /** The tables whose generated columns need no new comparison. */
    public ComparedStore compared() {
        return new ComparedStore(target, id);
    }
}
