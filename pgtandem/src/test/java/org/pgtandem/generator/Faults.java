package org.pgtandem.generator;

import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.generator.Tally.Heading;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Link;
import org.pgtandem.testing.Pair;

/** Injects faults into the two servers, and into the run's connections, which all go through a proxy. */
final class Faults implements AutoCloseable {
    private final Map<String, Db> databases;
    private final Map<String, Link> links;
    private final Tally tally;
    private final Set<String> ambushes = new HashSet<>();
    private boolean stalled;

    Faults(Pair pair, Tally tally) {
        this.databases = Map.of("source", pair.source, "target", pair.target);
        this.links =
                Map.of("source", new Link(pair.source, Duration.ZERO), "target", new Link(pair.target, Duration.ZERO));
        this.tally = tally;
    }

    String uri(String side) {
        return links.get(side).uri();
    }

    void inject(Step step) {
        Db db = databases.get(step.first());
        Link link = links.get(step.first());
        if (step.verb() == Step.Verb.CUT && !step.rest().isEmpty()) {
            countAmbushes();
            link.injectAt(step.rest(), Link.Fault.CUT);
            ambushes.add(step.first());
            return;
        }
        stalled |= step.verb() == Step.Verb.STALL;
        boolean hasVictim = !runsBackends(db).isEmpty();
        switch (step.verb()) {
            case CUT -> link.inject(Link.Fault.CUT);
            case STALL -> link.stall();
            case TERMINATE -> terminate(db, step.rest());
            case CRASH -> db.server().crash();
            default -> db.server().restart();
        }
        if (hasVictim || step.verb() == Step.Verb.CRASH || step.verb() == Step.Verb.RESTART) {
            tally.count(Heading.FAULTS, step.verb() + " " + step.first());
        }
    }

    /** Whether a run that starts now may still meet the fault of an earlier step. */
    boolean lingers() {
        return stalled || links.values().stream().anyMatch(Link::isArmed);
    }

    void endStalls() {
        stalled = false;
        links.values().forEach(Link::resume);
    }

    @Override
    public void close() {
        countAmbushes();
        links.values().forEach(Link::close);
    }

    private void countAmbushes() {
        for (String side : List.copyOf(ambushes)) {
            if (!links.get(side).isArmed()) {
                ambushes.remove(side);
                tally.count(Heading.FAULTS, "cut " + side + " in mid-message");
            }
        }
    }

    private static void terminate(Db db, String which) {
        List<String> backends = runsBackends(db);
        if (!backends.isEmpty()) {
            String victims = which.equals("all")
                    ? String.join(",", backends)
                    : backends.get(Integer.parseInt(which) % backends.size());
            Client.ask(db, "SELECT pg_terminate_backend(unnest(ARRAY[" + victims + "]))");
        }
    }

    private static List<String> runsBackends(Db db) {
        return Client.ask(
                db,
                "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND client_port IS NOT NULL AND application_name <> 'script' ORDER BY backend_start");
    }
}
