package org.pgtandem.generator;

import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.pgtandem.generator.Tally.Heading;
import org.pgtandem.testing.Db;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The source's sessions, all played by one thread. Session 0 commits each statement by itself.
 *
 * <p>A statement may be refused, for a constraint, a lock or a column that is gone. That rolls its transaction back, as in
 * any application, and the script continues.
 */
final class SourceSessions implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(SourceSessions.class);
    private static final String NO_REPLICA_IDENTITY = "replica identity";

    private final Db source;
    private final boolean hasTriggers;
    private final Tally tally;
    private final Map<String, Client> clients = new TreeMap<>();
    private final Set<String> open = new TreeSet<>();
    private final Set<String> prepared = new TreeSet<>();

    SourceSessions(Db source, boolean hasTriggers, Tally tally) {
        this.hasTriggers = hasTriggers;
        this.source = source;
        this.tally = tally;
    }

    void play(Step step) {
        String session = step.first();
        switch (step.verb()) {
            case BEGIN -> begin(session);
            case PREPARE -> prepare(session);
            case COMMIT -> end(session, "COMMIT");
            case ROLLBACK -> end(session, "ROLLBACK");
            default -> write(step);
        }
    }

    void commitAll() {
        Stream.concat(open.stream(), prepared.stream()).toList().forEach(session -> end(session, "COMMIT"));
    }

    /** Closes the sessions after the server has crashed or restarted. Only prepared transactions survive that. */
    void disconnect() {
        clients.values().forEach(Client::close);
        open.clear();
    }

    @Override
    public void close() {
        disconnect();
        List.copyOf(prepared).forEach(session -> end(session, "ROLLBACK"));
        disconnect();
    }

    private void write(Step step) {
        boolean done = send(step.first(), step.rest());
        tally.count(
                step.verb() == Step.Verb.DDL && done ? Heading.DDL : Heading.STATEMENTS,
                !done ? "refused" : step.verb() == Step.Verb.DDL ? step.rest().split(" ", 2)[0] : "done");
        if (done && !open.contains(step.first())) {
            tally.count(Heading.TRANSACTIONS, "committed");
        }
    }

    private void begin(String session) {
        end(session, "COMMIT");
        open.add(session);
        send(session, "BEGIN; INSERT INTO debits (amount) VALUES (" + session + ")");
    }

    private void prepare(String session) {
        if (open.contains(session) && send(session, credit(session) + "PREPARE TRANSACTION " + name(session))) {
            open.remove(session);
            prepared.add(session);
        }
    }

    private void end(String session, String how) {
        boolean commits = how.equals("COMMIT");
        if (prepared.remove(session)) {
            Client.runOnce(source, how + " PREPARED " + name(session));
            tally.count(Heading.TRANSACTIONS, "prepared");
        } else if (open.contains(session) && send(session, (commits ? credit(session) : "") + how)) {
            open.remove(session);
            tally.count(Heading.TRANSACTIONS, commits ? "committed" : "rolled back");
        }
    }

    private boolean send(String session, String sql) {
        Client client =
                clients.computeIfAbsent(session, unused -> new Client(source, "SELECT setseed(0." + session + ")"));
        // A lock of one of our own sessions is never released while this thread waits.
        boolean alone = prepared.isEmpty() && open.stream().allMatch(session::equals);
        try {
            client.run("SET lock_timeout = " + (alone ? 1500 : 30));
            client.run(sql);
            return true;
        } catch (SQLException refusal) {
            rollBack(session, client);
            // Without event triggers, a table that loses its key refuses updates until pgtandem has noticed.
            if (hasTriggers
                    && String.valueOf(refusal.getMessage()).contains(NO_REPLICA_IDENTITY)
                    && "55000".equals(refusal.getSQLState())) {
                throw new Divergence(Divergence.Kind.SOURCE_HARMED, refusal.getMessage());
            }
            LOG.info("refused: {}", refusal.getMessage());
            return false;
        }
    }

    private void rollBack(String session, Client client) {
        if (open.remove(session)) {
            tally.count(Heading.TRANSACTIONS, "rolled back");
            try {
                client.run("ROLLBACK");
            } catch (SQLException gone) {
                client.close();
            }
        }
    }

    private static String credit(String session) {
        return "INSERT INTO credits VALUES (" + session + "); ";
    }

    private String name(String session) {
        return "'" + source.name() + "_" + session + "'";
    }
}
