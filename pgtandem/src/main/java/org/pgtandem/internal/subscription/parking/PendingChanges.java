package org.pgtandem.internal.subscription.parking;

import java.time.Instant;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.Marker;
import org.pgtandem.internal.source.decode.ChangeHandler;
import org.pgtandem.internal.source.decode.Decoder;
import org.pgtandem.internal.source.decode.PgoutputOptions;
import org.pgtandem.internal.source.decode.RelationMessage;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.SlotCopy;
import org.pgtandem.internal.source.decode.SlotReader;
import org.pgtandem.internal.source.decode.Truncate;
import org.pgtandem.internal.target.store.ParkStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.util.RandomIds;

/**
 * Finds the tables that have changes which are not applied yet, by reading the parked changes and then a temporary copy
 * of the slot. This modifies nothing, so it can run while {@code run} is active.
 */
public final class PendingChanges implements ChangeHandler {
    private static final int MAX_CHANGES = 500_000;

    /** Thrown to stop reading once any table may have pending changes. */
    private static final class StopReadingException extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    private final Set<Long> tables = new HashSet<>();
    private int changes;

    private PendingChanges() {}

    /**
     * Returns the OIDs of the tables that have changed since a position. Returns empty if any table may have changed:
     * the stream contains DDL, there are too many changes to read, or the changes are no longer available.
     */
    public static Optional<Set<Long>> tablesChangedAfter(
            Lsn position, Scope scope, Endpoint endpoint, PgConnection target, StoredSubscription subscription) {
        String name = CommandContext.snapshotSessionName(subscription.id());
        PendingChanges found = new PendingChanges();
        try (PgConnection source = scope.open(endpoint, name);
                PgConnection replication = SlotReader.connectForCommands(scope, endpoint, name);
                Decoder decoder = new Decoder(found, () -> source, position, true, Lsn.GREATEST)) {
            PgoutputOptions pgoutputOptions = new PgoutputOptions(subscription, true);
            decoder.passMessagesOf(pgoutputOptions);
            Lsn end = Marker.write(source);
            // Copy the slot before reading the parked state. Everything that the slot has confirmed by then is parked
            // or applied.
            SlotCopy copy = new SlotCopy(replication, pgoutputOptions, "pgtandem_verify_" + RandomIds.next());
            SubscriptionState state = subscription.state(target);
            ParkStore store = state.parked();
            ParkStore.State parked = store.state();
            Lsn start = Collections.max(List.of(position, parked.lsn()));
            boolean mayBeDiscarded =
                    start.isAfter(position) && state.position().read().lsn().isAfter(position);
            if (mayBeDiscarded || copy.confirmed().isAfter(start)) {
                return Optional.empty();
            }
            ParkedSegments segments = new ParkedSegments(store, subscription, parked.firstOffset());
            while (start.isAfter(position) && segments.offset() < parked.endOffset()) {
                segments.readNext(decoder);
            }
            copy.read(start, end, false, reached -> true, decoder::accept);
            return Optional.of(found.tables);
        } catch (StopReadingException any) {
            return Optional.empty();
        }
    }

    @Override
    public void row(RelationMessage relation, RowChange change) {
        if (relation.isDdlLog() || ++changes > MAX_CHANGES) {
            throw new StopReadingException();
        }
        tables.add(relation.oid());
    }

    @Override
    public void truncate(Truncate truncate) {
        tables.addAll(truncate.oids());
    }

    @Override
    public void begin(int xid, Lsn commit, Instant time) {}

    @Override
    public void beginEarly(int xid) {}

    @Override
    public void withdraw() {}

    @Override
    public void commit(Lsn end, Instant time) {}

    @Override
    public void advance(Lsn position, Instant time) {}
}
