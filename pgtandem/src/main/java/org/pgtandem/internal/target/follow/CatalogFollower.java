package org.pgtandem.internal.target.follow;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.SharedConnection;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.source.decode.RelationMessage;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.source.dump.PgDump;
import org.pgtandem.internal.target.ddl.CopyRequests;
import org.pgtandem.internal.target.ddl.DeferredIndexes;
import org.pgtandem.internal.target.schema.SchemaObjects.ListedObject;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.Conflict;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps the target's schema equal to the source's without event triggers, by reading the source's catalog.
 *
 * <p>A reading shows the catalog as it is now, while the stream may be far behind. So a change is made in up to two
 * stages, each in one transaction with the stored model and the tables' states:
 *
 * <ol>
 *   <li>{@link #relax} is used only if rows need it: a replication session starts, or the stream brings a table in
 *       another form. The target then takes the rows of both schemas, and loses nothing.
 *   <li>{@link #finish} makes the rest of the change, once the applier has passed the reading. Only now is anything
 *       dropped or restricted.
 * </ol>
 *
 * <p>What happened between two readings is not known. Where that matters for a table's rows, the table is copied again.
 *
 * <p>Any thread may call the methods, each with a target connection of its own; they take turns on one connection to the
 * source. Those that change the target must run on the applier's thread, or while there is no applier. A reading is valid
 * only until the next change, which the caller of {@link #finish} checks in its pause.
 */
public final class CatalogFollower {
    private static final Logger LOG = LoggerFactory.getLogger(CatalogFollower.class);
    private static final int READING_ATTEMPTS = 20;
    private static final long VISIBILITY_WAIT_MILLIS = 2000;

    /**
     * What a change has done.
     *
     * @param relations the source OIDs of the relations whose stored state may have changed
     * @param requeued the tables among them that now have to be copied
     * @param snapshot that of the reading, if there was one
     */
    public record Result(
            Set<Long> relations, Set<Long> requeued, List<String> statements, Optional<Snapshot> snapshot) {
        public static final Result NOTHING = new Result(Set.of(), Set.of(), List.of(), Optional.empty());
    }

    private final CommandContext context;
    private final StoredSubscription subscription;
    private final SharedConnection source;
    private final Consumer<List<Long>> cancelCopies;

    /** The reading with which each table was last relaxed. The stored model shows whether that was committed. */
    private final Map<Long, SourceReading> relaxedWith = new ConcurrentHashMap<>();

    /** @param cancelCopies cancels the running copies of the given tables */
    public CatalogFollower(
            CommandContext context,
            StoredSubscription subscription,
            Supplier<PgConnection> connect,
            Consumer<List<Long>> cancelCopies) {
        this.context = context;
        this.subscription = subscription;
        this.source = new SharedConnection(connect);
        this.cancelCopies = cancelCopies;
    }

    /** Whether the subscription follows the catalog. If not, only a repair does anything. */
    public boolean isOn() {
        return subscription.settings().followsCatalog();
    }

    /** Whether the source's schema has a change that is still to be followed, and that may explain a failure. */
    public boolean isBehind(PgConnection target) {
        return isOn()
                && inSnapshot(connection ->
                        changes(connection, target, object -> false).areAhead());
    }

    /**
     * Reads what has changed, or nothing if nothing has.
     *
     * @param tables tables to read in any case, because their stored definitions name something that has been renamed
     */
    public Optional<SourceReading> read(PgConnection target, Set<Long> tables) {
        return read(
                target,
                object -> object.address().isRelation()
                        && tables.contains(object.address().oid()),
                false);
    }

    /** Reads the roots of these identities, for {@link #repair}. The target must have followed all other changes. */
    public Optional<SourceReading> readForRepair(PgConnection target, Set<String> identities) {
        return read(target, object -> identities.contains(object.identity()), false);
    }

    /** Relaxes the target for all that has changed, as far as that is possible, in transactions of its own. */
    public void relax(PgConnection target) {
        Optional<SourceReading> reading;
        try {
            reading = read(target, Set.of());
        } catch (DatabaseException | PgtandemException failure) {
            LOG.debug("could not read the source's catalog; the audit reports that if it lasts", failure);
            return;
        }
        reading.ifPresent(found -> {
            addLabels(target, found);
            target.inTransaction(() -> tryRelax(target, () -> reading, Optional.empty()));
        });
    }

    /** Commits the reading's new enum labels. Any thread may do so at any time, and the reading stays valid. */
    public void addLabels(PgConnection target, SourceReading reading) {
        NewLabels.add(target, reading);
    }

    /**
     * Relaxes the target in the open transaction, and gives a table the layout of the changes that follow a Relation message.
     * If the table still has another layout afterwards, it has to be copied again.
     *
     * @param xid the committed transaction that the message is in
     */
    public Result relax(PgConnection target, RelationMessage message, int xid) {
        SourceReading earlier = relaxedWith.get(message.oid());
        if (earlier != null && earlier.snapshot.isVisible(xid) && isRelaxedWith(target, earlier, message.oid())) {
            return changeLayout(target, earlier, message);
        }
        // The stream can have a commit before other sessions see it.
        Deadline deadline = Deadline.afterMillis(VISIBILITY_WAIT_MILLIS);
        Waits.until(() -> source.call(Snapshot::current).isVisible(xid) || deadline.hasPassed(), 5);
        return tryRelax(
                target,
                () -> read(target, object -> object.id().equals(ObjectId.ofRelation(message.oid())), true)
                        .filter(reading -> reading.snapshot.isVisible(xid)),
                Optional.of(message));
    }

    /** Makes the whole change, in the open transaction. The applier must have passed the reading's snapshot. */
    public Result finish(PgConnection target, SourceReading reading) {
        return update(target, reading, SchemaUpdate.Stage.FINISH, Optional.empty());
    }

    /** Makes the reading's roots on the target equal to the source's. The conditions of {@link #finish} hold. */
    public Result repair(PgConnection target, SourceReading reading) {
        return update(target, reading, SchemaUpdate.Stage.REPAIR, Optional.empty());
    }

    /** Whether the subscription has the same tables as when a reading was made. */
    public boolean hasSameTables(PgConnection target, SourceReading reading) {
        TableStore tables = subscription.state(target).tables();
        return reading.changes.admittedTables.equals(Set.copyOf(tables.admittedOids()))
                && tables.withOids(reading.changes.newTables.stream()
                                .map(Relation::oid)
                                .toList())
                        .isEmpty();
    }

    /** Whether the source has changed since a reading in what that reading has, so that its failure proves nothing. */
    public boolean isOutdated(PgConnection target, SourceReading reading) {
        return isOn()
                && inSnapshot(connection -> {
                    SourceChanges now =
                            changes(connection, target, object -> reading.changes.written.containsKey(object.id()));
                    return !now.written.equals(reading.changes.written) || !now.dropped.equals(reading.changes.dropped);
                });
    }

    /**
     * Whether the target may have refused a table's row because of a schema that no reading has seen, as when the source
     * dropped a NOT NULL and then set it again. A collision or a missing row is always a conflict: somebody may have
     * written to the target, and a copy would undo that.
     */
    public boolean mayExplainRefusal(PgConnection target, StoredTable table, Conflict.Kind kind) {
        return isOn()
                && kind == Conflict.Kind.CONSTRAINT
                && read(target, Set.of())
                        .filter(reading -> reading.concernsValuesOf(table))
                        .isPresent();
    }

    private boolean isRelaxedWith(PgConnection target, SourceReading reading, long table) {
        ObjectId id = ObjectId.ofRelation(table);
        ListedObject listed = Objects.requireNonNull(reading.changes.written.get(id));
        return subscription
                .state(target)
                .model()
                .hasVersion(id, SourceChanges.relaxedEntryFor(listed).version());
    }

    /** Gives a relaxed table the layout of a message. This reads no catalog, as each of many partitions may need it. */
    private Result changeLayout(PgConnection target, SourceReading reading, RelationMessage message) {
        SchemaModel relaxed = subscription.state(target).model().read(List.of(ObjectId.ofRelation(message.oid())));
        CopyRequests copies = new CopyRequests(target, subscription.id(), cancelCopies);
        TableFollower tables = new TableFollower(target, subscription, reading, copies, List.of(message.oid()));
        tables.begin(relaxed, id -> true);
        tables.finishRelaxed(relaxed, Optional.of(message));
        return new Result(Set.of(message.oid()), copies.requeued(), List.of(), Optional.empty());
    }

    private Result tryRelax(
            PgConnection target, Supplier<Optional<SourceReading>> read, Optional<RelationMessage> message) {
        List<Result> results = new ArrayList<>();
        try {
            target.inSavepoint(() -> read.get()
                    .ifPresent(reading -> results.add(update(target, reading, SchemaUpdate.Stage.RELAX, message))));
        } catch (DatabaseException | PgtandemException failure) {
            boolean sourceIsBusy = failure instanceof DatabaseException database
                    && database.side() == Side.SOURCE
                    && (database.mayBeConcurrentDdl() || database.hasState(DatabaseException.LOCK_NOT_AVAILABLE));
            // Trying again saves a copy of the message's table. Any lasting cause is reported when the change is
            // finished.
            if (message.isPresent()
                    ? Failures.isTransient(failure) || sourceIsBusy
                    : Failures.isTransient(failure) && !sourceIsBusy) {
                throw sourceIsBusy
                        ? Failures.transientFailure("the source's schema is being changed: " + failure.getMessage())
                        : failure;
            }
            LOG.debug("could not relax the target's schema", failure);
        }
        return results.isEmpty() ? Result.NOTHING : results.get(0);
    }

    private Result update(
            PgConnection target, SourceReading reading, SchemaUpdate.Stage stage, Optional<RelationMessage> message) {
        Supplier<Result> change = () -> source.call(connection -> new SchemaUpdate(
                        new BothSides<>(connection, target), subscription, reading, stage, cancelCopies)
                .run(message));
        Result result = new DeferredIndexes(target, subscription.id()).around(reading.base, reading.model, change);
        if (stage == SchemaUpdate.Stage.RELAX) {
            reading.tables.keySet().forEach(table -> relaxedWith.put(table, reading));
        } else {
            relaxedWith.clear();
        }
        return result;
    }

    private Optional<SourceReading> read(PgConnection target, Predicate<ListedObject> alsoWanted, boolean toRelax) {
        for (int attempt = 0; attempt < READING_ATTEMPTS; attempt++) {
            Optional<SourceReading> reading = inSnapshot(connection -> Optional.of(
                            new SourceChanges(new BothSides<>(connection, target), subscription, alsoWanted, toRelax))
                    .filter(changes -> !changes.isEmpty())
                    .map(changes -> new SourceReading(
                            new BothSides<>(connection, target),
                            subscription,
                            changes,
                            new Lazy<>(() -> dump(connection, target)))));
            if (reading.isEmpty() || source.call(reading.get()::isOfOneMoment)) {
                return reading;
            }
        }
        throw Failures.transientFailure("the source's schema kept changing while it was read");
    }

    private SourceChanges changes(PgConnection connection, PgConnection target, Predicate<ListedObject> alsoWanted) {
        return new SourceChanges(new BothSides<>(connection, target), subscription, alsoWanted, false);
    }

    /** Returns pg_dump's definitions, as the open transaction sees them. No table is dumped, so none is locked. */
    private Map<ObjectAddress, String> dump(PgConnection connection, PgConnection target) {
        return PgDump.find(context.pgBin(), context.source(), connection.major(), target.major())
                .definitions(CommandContext.snapshotSessionName(subscription.id()), connection);
    }

    private <T> T inSnapshot(Function<PgConnection, T> work) {
        return source.call(connection -> {
            List<T> result = new ArrayList<>();
            connection.inTransaction(() -> {
                connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY");
                result.add(work.apply(connection));
            });
            return result.get(0);
        });
    }
}
