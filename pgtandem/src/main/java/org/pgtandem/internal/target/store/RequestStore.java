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

/** What other commands ask of the run. A request stays until it is done, so it survives a restart. */
public final class RequestStore {
    /** What is asked. */
    public enum Kind {
        /** Catch up with the moment of the request, and set the sequences. */
        WAIT,
        RESYNC,
        /** Resync each table by itself, and make a new slot if the stream has a gap. */
        ALL,
        /** Compare every sequence with the target's own, and set it. */
        SEQUENCES,
        ADD,
        /** Add, in place of the rows that the target has. */
        REPLACE,
        REMOVE,
        /** Resync, by replacing only the rows that differ. */
        REPAIR,
        /** Export a snapshot of each side, both at one point of the stream, and answer with their names. */
        SNAPSHOTS;

        /** Whether the target is not as it should be until this is done. */
        public boolean isWork() {
            return this != WAIT && this != SNAPSHOTS;
        }
    }

    /** Numbers follow the order in which requests were committed. */
    public record Request(long number, Kind kind, Map<Long, TableName> tables) {
        /** Changes a subscription's set of tables, by source OID, as this request will. */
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

    /** Returns the request's number. */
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

    /** The subscription's tables, by source OID, as they will be when all requests are done. */
    public Map<Long, TableName> membersOnceDone() {
        // Read in this order, a request that is carried out meanwhile counts twice, and never not at all.
        List<Request> pending = pending();
        Map<Long, TableName> members = new LinkedHashMap<>();
        new TableStore(target, id).all().forEach(table -> members.put(table.oid(), table.name()));
        pending.forEach(request -> request.applyTo(members));
        return members;
    }

    /** False once it is done. Fails if it has gone with its subscription instead. */
    public boolean isPending(long number) {
        return target.queryFirst(
                        "SELECT EXISTS (SELECT FROM pgtandem.requests WHERE subscription = id AND number = ?) FROM pgtandem.subscription WHERE id = ?",
                        row -> row.flag(1),
                        number,
                        id)
                .orElseThrow(() -> Failures.transientFailure("the subscription was dropped"));
    }

    /** Returns whether it was still there. */
    public boolean remove(long number) {
        return target.update("DELETE FROM pgtandem.requests WHERE subscription = ? AND number = ?", id, number) == 1;
    }

    /** If there are requests of a kind, does the work once for them all. */
    public void serve(Kind kind, Runnable work) {
        List<Request> asked =
                pending().stream().filter(request -> request.kind() == kind).toList();
        if (!asked.isEmpty()) {
            work.run();
            asked.forEach(request -> remove(request.number()));
        }
    }

    public boolean has(Kind kind) {
        return !numbersOf(kind).isEmpty();
    }

    /** The numbers of the requests of one kind. */
    public List<Long> numbersOf(Kind kind) {
        return target.queryLongs(
                "SELECT number FROM pgtandem.requests WHERE subscription = ? AND kind = ?", id, kind.name());
    }

    /** The request stays until whoever made it has used the answer. */
    public void answer(long number, List<String> answer) {
        target.update(
                "UPDATE pgtandem.requests SET answer = ? WHERE subscription = ? AND number = ?", answer, id, number);
    }

    /** An empty list while there is no answer, and nothing if the request has gone. */
    public Optional<List<String>> answerTo(long number) {
        return target.queryFirst(
                "SELECT answer FROM pgtandem.requests WHERE subscription = ? AND number = ?",
                row -> row.texts(1),
                id,
                number);
    }

    /** Tells the run to look at the subscription again. */
    public void announce() {
        target.execute("NOTIFY " + Sql.identifier(channel()));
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
        return target.awaitNotification(millis);
    }

    private static Request read(Row row) {
        List<Long> oids = row.numbers(3);
        List<String> schemas = row.texts(4);
        List<String> names = row.texts(5);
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
