package org.pgtandem.internal.target.store;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.TableName;

/**
 * Stores the requests that other commands make of {@code run}. A request is deleted only when it is done, so it
 * survives a restart.
 */
public final class RequestStore {
    /** What a request asks for. */
    public enum Kind {
        /** Apply the stream up to the moment of the request, and set the sequences. */
        WAIT,
        RESYNC,
        /** Resync every table, each as its own copy group, and create a new slot if the stream has a gap. */
        ALL,
        /** Compare every sequence with its value on the target, and set it. */
        SEQUENCES,
        /** Change the target's definitions that differ from the source's, except those that the user has accepted. */
        SCHEMA,
        ADD,
        /** Add tables, and replace the rows that the target has in them. */
        REPLACE,
        REMOVE,
        /** Resync tables by replacing only the rows that differ. */
        REPAIR,
        /**
         * Export a snapshot of each database, both at the same position of the stream, and answer with the snapshots'
         * names.
         */
        SNAPSHOTS;

        /**
         * Returns whether the request changes the target, so that the target is not up to date until the request is
         * done.
         */
        public boolean changesTarget() {
            return this != WAIT && this != SNAPSHOTS;
        }
    }

    /** One request. Requests are numbered in the order of their commits. */
    public record Request(long number, Kind kind, Map<Long, TableName> tables) {
        /** Makes the change to a table set, given by source OID, that this request will make. */
        public void applyTo(Map<Long, TableName> members) {
            if (kind == Kind.ADD || kind == Kind.REPLACE) {
                members.putAll(tables);
            } else if (kind == Kind.REMOVE) {
                members.keySet().removeAll(tables.keySet());
            }
        }
    }

    private final PgConnection target;
    private final String id;

    RequestStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** Stores a request, notifies {@code run}, and returns the request's number. */
    public long add(Kind kind, Map<Long, TableName> tables) {
        // The row lock makes requests commit in the order of their numbers.
        return target.queryFirst(
                        """
                WITH added AS (INSERT INTO pgtandem.requests (subscription, kind, tables, schema_names, table_names)
                               SELECT id, ?, ?::oid[], ?, ?
                               FROM (SELECT id FROM pgtandem.subscription WHERE id = ? FOR NO KEY UPDATE) locked RETURNING number)
                SELECT number, pg_notify(?, '') FROM added
                """,
                        row -> row.number(1),
                        kind.name(),
                        tables.keySet(),
                        tables.values().stream().map(TableName::schema).toList(),
                        tables.values().stream().map(TableName::name).toList(),
                        id,
                        channel())
                .orElseThrow(() -> Failures.transientFailure("the subscription was dropped"));
    }

    public List<Request> pending() {
        return target.query(
                "SELECT number, kind, tables::int8[], schema_names, table_names FROM pgtandem.requests WHERE subscription = ? ORDER BY number",
                RequestStore::read,
                id);
    }

    /** Returns the subscription's tables, by source OID, as they will be when all pending requests are done. */
    public Map<Long, TableName> tablesAfterPendingRequests() {
        // The requests are read before the tables. A request that finishes in between is then applied twice, which is
        // harmless, and cannot be missed.
        List<Request> pending = pending();
        Map<Long, TableName> members = new LinkedHashMap<>();
        new TableStore(target, id).all().forEach(table -> members.put(table.oid(), table.name()));
        pending.forEach(request -> request.applyTo(members));
        return members;
    }

    /**
     * Returns false once the request is done. Fails if the request was deleted because its subscription was dropped.
     */
    public boolean isPending(long number) {
        return target.queryFirst(
                        "SELECT EXISTS (SELECT FROM pgtandem.requests WHERE subscription = id AND number = ?) FROM pgtandem.subscription WHERE id = ?",
                        row -> row.flag(1),
                        number,
                        id)
                .orElseThrow(() -> Failures.transientFailure("the subscription was dropped"));
    }

    /**
     * Returns whether a command must go on waiting for its request: the request is pending, no attempt since it was made
     * has blocked, and the subscription has not been cut over.
     */
    public boolean isUnanswered(long number) {
        return target.queryBoolean("""
                SELECT (SELECT phase <> 'CUT_OVER' FROM pgtandem.subscription WHERE id = r.subscription)
                    AND NOT EXISTS (SELECT FROM pgtandem.problems WHERE subscription = r.subscription AND blocking AND after_request >= r.number)
                FROM pgtandem.requests r WHERE subscription = ? AND number = ?
                """, id, number);
    }

    /** Deletes a request, and returns whether it still existed. */
    public boolean remove(long number) {
        return target.update("DELETE FROM pgtandem.requests WHERE subscription = ? AND number = ?", id, number) == 1;
    }

    /** If there are requests of this kind, runs the work once and then deletes those requests. */
    public void runIfRequested(Kind kind, Runnable work) {
        List<Request> requests =
                pending().stream().filter(request -> request.kind() == kind).toList();
        if (!requests.isEmpty()) {
            work.run();
            requests.forEach(request -> remove(request.number()));
        }
    }

    public boolean has(Kind kind) {
        return !numbersOf(kind).isEmpty();
    }

    /** Returns the numbers of the pending requests of one kind. */
    public List<Long> numbersOf(Kind kind) {
        return target.queryLongs(
                "SELECT number FROM pgtandem.requests WHERE subscription = ? AND kind = ?", id, kind.name());
    }

    /** Stores the answer to a request. The request remains until the command that made it has used the answer. */
    public void saveAnswer(long number, List<String> answer) {
        target.update(
                "UPDATE pgtandem.requests SET answer = ? WHERE subscription = ? AND number = ?", answer, id, number);
    }

    /**
     * Returns a request's answer, an empty list if it has no answer yet, or nothing if the request no longer exists.
     */
    public Optional<List<String>> answerTo(long number) {
        return target.queryFirst(
                "SELECT answer FROM pgtandem.requests WHERE subscription = ? AND number = ?",
                row -> row.textArray(1),
                id,
                number);
    }

    /** Notifies {@code run} that it should read the subscription's state again. */
    public void notifyRun() {
        target.execute("NOTIFY " + Sql.identifier(channel()));
    }

    public void finishWaitsUpTo(long number) {
        target.update(
                "DELETE FROM pgtandem.requests WHERE subscription = ? AND kind = 'WAIT' AND number <= ?", id, number);
    }

    /** Makes this connection listen for notifications of new requests. */
    public void listen() {
        target.execute("LISTEN " + Sql.identifier(channel()));
    }

    /** Waits for a notification. Returns true as soon as there may be a new request, or false when the time is up. */
    public boolean awaitNotification(int millis) {
        return target.awaitNotification(millis);
    }

    private static Request read(Row row) {
        List<Long> oids = row.numberArray(3);
        List<String> schemas = row.textArray(4);
        List<String> names = row.textArray(5);
        Map<Long, TableName> tables = new LinkedHashMap<>();
        for (int index = 0; index < oids.size(); index++) {
            tables.put(oids.get(index), new TableName(schemas.get(index), names.get(index)));
        }
        return new Request(row.number(1), Kind.valueOf(row.text(2)), tables);
    }

    private String channel() {
        return "pgtandem_" + id;
    }
}
