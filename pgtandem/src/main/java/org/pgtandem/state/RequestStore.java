package org.pgtandem.state;

import java.sql.SQLException;
import java.util.List;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Side;
import org.pgtandem.connect.Sql;
import org.postgresql.PGNotification;

/** What other commands ask of the run. A request stays until it is done, so it survives a restart. */
public final class RequestStore {
    /** What is asked. */
    public enum Kind {
        /** Catch up with the moment of the request, and set the sequences. */
        WAIT
    }

    /** Numbers follow the order in which requests were committed. */
    public record Request(long number, Kind kind) {}

    private final Database target;
    private final String id;

    public RequestStore(Database target, String id) {
        this.target = target;
        this.id = id;
    }

    /** Returns the request's number. */
    public long add(Kind kind) {
        // The row lock makes requests commit in the order of their numbers.
        return target.first("""
                WITH added AS (INSERT INTO pgtandem.requests (subscription, kind)
                               SELECT id, ? FROM (SELECT id FROM pgtandem.subscription WHERE id = ? FOR NO KEY UPDATE) locked RETURNING number)
                SELECT number, pg_notify(?, '') FROM added
                """, row -> row.number(1), kind.name(), id, channel())
                .orElseThrow(() -> Failures.passing("the subscription was dropped"));
    }

    public List<Request> pending() {
        return target.query(
                "SELECT number, kind FROM pgtandem.requests WHERE subscription = ? ORDER BY number",
                row -> new Request(row.number(1), Kind.valueOf(row.text(2))),
                id);
    }

    /** False once it is done. Fails if it has gone with its subscription instead. */
    public boolean isPending(long number) {
        return target.first(
                        "SELECT EXISTS (SELECT FROM pgtandem.requests WHERE subscription = id AND number = ?) FROM pgtandem.subscription WHERE id = ?",
                        row -> row.flag(1),
                        number,
                        id)
                .orElseThrow(() -> Failures.passing("the subscription was dropped"));
    }

    public void remove(long number) {
        target.update("DELETE FROM pgtandem.requests WHERE subscription = ? AND number = ?", id, number);
    }

    public void finishWaitsUpTo(long number) {
        target.update(
                "DELETE FROM pgtandem.requests WHERE subscription = ? AND kind = 'WAIT' AND number <= ?", id, number);
    }

    /** Has this connection told of new requests. */
    public void listen() {
        target.execute("LISTEN " + Sql.identifier(channel()));
    }

    /** Returns true as soon as there may be a new request, or false after the time given. */
    public boolean awaitNews(int millis) {
        try {
            PGNotification[] news = target.driver().getNotifications(millis);
            return news != null && news.length > 0;
        } catch (SQLException failure) {
            throw new DatabaseException(Side.TARGET, failure);
        }
    }

    private String channel() {
        return "pgtandem_" + id;
    }
}
