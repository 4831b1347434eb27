package org.pgtandem.internal.source.decode;

import java.sql.SQLException;
import java.time.Instant;
import java.util.Optional;
import java.util.function.Predicate;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.LastCommit;
import org.pgtandem.internal.source.Marker;
import org.pgtandem.internal.source.Slot;
import org.pgtandem.internal.source.SlotContinuity;
import org.pgtandem.internal.source.SourceSpec;
import org.pgtandem.model.Problem;
import org.postgresql.copy.CopyDual;

/**
 * Checks that the source still has the history that we read. A promoted standby or a restored copy can have our slot,
 * but lack our last transactions and have others at the same LSNs. The server would then stream from our position
 * without any error.
 *
 * <p>The server is known to have everything that the slot has confirmed. Beyond that, the slot is read again at the LSN
 * where the last commit must be. The check confirms nothing, so repeating it gives the same answer. The slot must not
 * be in use.
 */
public final class TimelineCheck {
    private final Scope scope;
    private final Endpoint endpoint;
    private final PgConnection source;
    private final SourceSpec spec;

    /**
     * Creates a check of one server.
     *
     * @param endpoint reaches only the server that {@code source} is connected to
     */
    public TimelineCheck(Scope scope, Endpoint endpoint, PgConnection source, SourceSpec spec) {
        this.scope = scope;
        this.endpoint = endpoint;
        this.source = source;
        this.spec = spec;
    }

    /** Returns a problem if the source's history differs from what we read, up to the last commit. */
    public Optional<Problem> findDivergence(LastCommit last) {
        return SlotContinuity.walEndsBefore(source, spec, last.before()).or(() -> missingCommit(last));
    }

    /**
     * Also returns a problem if anything has committed between the last commit and the position. This is for a reader
     * that cannot resume before its position, and so would miss such a transaction.
     */
    public Optional<Problem> findDivergence(LastCommit last, Lsn position) {
        return SlotContinuity.walEndsBefore(source, spec, position)
                .or(() -> findDivergence(last))
                .or(() -> unexpectedCommit(last.before(), position));
    }

    private Optional<Problem> missingCommit(LastCommit last) {
        return last.isNone() || isConfirmed(last.before()) || hasCommit(last.from(), last.before(), last.time()::equals)
                ? Optional.empty()
                : Optional.of(SlotContinuity.changedHistory(
                        spec, "It lacks a transaction that it committed at " + last.time() + " and sent to us"));
    }

    private Optional<Problem> unexpectedCommit(Lsn from, Lsn position) {
        return position.isAfter(from) && !isConfirmed(position) && hasCommit(from, position, time -> true)
                ? Optional.of(SlotContinuity.changedHistory(
                        spec,
                        "It has a transaction before " + position
                                + " that was not there when we read up to that position"))
                : Optional.empty();
    }

    private boolean isConfirmed(Lsn position) {
        return !position.isAfter(new Slot(source, spec)
                .state()
                .orElseThrow(() -> Failures.transientFailure("the slot is gone"))
                .confirmed());
    }

    /**
     * Returns whether a transaction with a wanted commit time commits between two LSNs. It uses the replication
     * protocol, which sends the commit's LSN and time before the first change. The decoding function would first store
     * all changes on the source's disk.
     */
    private boolean hasCommit(Lsn from, Lsn before, Predicate<Instant> wanted) {
        // The marker gives the source WAL to read past the end of the range, so that it reports a later position and
        // the search ends.
        Marker.write(source);
        boolean found;
        try (PgConnection connection = SlotReader.connectForCommands(
                scope, endpoint, CommandContext.applicationNamePrefix(spec.id()) + "history")) {
            found = connection.call(
                    () -> find(new PgoutputOptions(spec, true).start(connection, from), before, wanted));
        }
        new Slot(source, spec).terminateHolders();
        return found;
    }

    private static boolean find(CopyDual stream, Lsn before, Predicate<Instant> wanted) throws SQLException {
        for (byte[] packet = stream.readFromCopy(); packet != null; packet = stream.readFromCopy()) {
            Message envelope = Message.at(packet, 0);
            boolean keepalive = envelope.type() == 'k';
            Message message = keepalive ? envelope : Message.at(packet, LiveReader.MESSAGE_OFFSET);
            // A keepalive starts with the LSN up to which the source has read, and a Begin message with its
            // transaction's commit LSN.
            if ((keepalive || message.type() == 'B') && !before.isAfter(new Lsn(message.longAt(0)))) {
                return false;
            }
            if (keepalive && LiveReader.wantsReply(message)) {
                LiveReader.sendStatus(stream, Lsn.ZERO, false);
            } else if (message.type() == 'B' && wanted.test(Decoder.time(message.longAt(8)))) {
                return true;
            }
        }
        throw new SQLException("the replication connection was closed", "08006");
    }
}
