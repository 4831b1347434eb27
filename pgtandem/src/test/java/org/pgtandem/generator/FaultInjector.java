package org.pgtandem.generator;

import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.generator.Tally.Heading;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.FaultProxy;
import org.pgtandem.testing.Pair;

/** Injects faults into the two servers, and into the run's connections, which all go through a proxy. */
final class FaultInjector implements AutoCloseable {
    private final Map<String, Db> databases;
    private final Map<String, FaultProxy> proxies;
    private final Tally tally;
    private final Set<String> pendingCuts = new HashSet<>();
    private boolean stalled;

    FaultInjector(Pair pair, Tally tally) {
        this.databases = Map.of("source", pair.source, "target", pair.target);
        this.proxies = Map.of(
                "source",
                new FaultProxy(pair.source, Duration.ZERO),
                "target",
                new FaultProxy(pair.target, Duration.ZERO));
        this.tally = tally;
    }

    String uri(String side) {
        return proxies.get(side).uri();
    }

    void inject(Step step) {
        Db db = databases.get(step.first());
        FaultProxy proxy = proxies.get(step.first());
        if (step.verb() == Step.Verb.CUT && !step.rest().isEmpty()) {
            countCompletedCuts();
            proxy.injectAt(step.rest(), FaultProxy.Fault.CUT);
            pendingCuts.add(step.first());
            return;
        }
        stalled |= step.verb() == Step.Verb.STALL;
        boolean hasBackends = !backendsOfRun(db).isEmpty();
        switch (step.verb()) {
            case CUT -> proxy.inject(FaultProxy.Fault.CUT);
            case STALL -> proxy.stall();
            case TERMINATE -> terminate(db, step.rest());
            case CRASH -> db.server().crash();
            default -> db.server().restart();
        }
        if (hasBackends || step.verb() == Step.Verb.CRASH || step.verb() == Step.Verb.RESTART) {
            tally.count(Heading.FAULTS, step.verb() + " " + step.first());
        }
    }

    /** Whether a run that starts now may still meet the fault of an earlier step. */
    boolean hasPendingFault() {
        return stalled || proxies.values().stream().anyMatch(FaultProxy::isArmed);
    }

    void endStalls() {
        stalled = false;
        proxies.values().forEach(FaultProxy::resume);
    }

    @Override
    public void close() {
        countCompletedCuts();
        proxies.values().forEach(FaultProxy::close);
    }

    private void countCompletedCuts() {
        for (String side : List.copyOf(pendingCuts)) {
            if (!proxies.get(side).isArmed()) {
                pendingCuts.remove(side);
                tally.count(Heading.FAULTS, "cut " + side + " in mid-message");
            }
        }
    }

    private static void terminate(Db db, String which) {
        List<String> backends = backendsOfRun(db);
        if (!backends.isEmpty()) {
            String pids = which.equals("all")
                    ? String.join(",", backends)
                    : backends.get(Integer.parseInt(which) % backends.size());
            Client.runOnce(db, "SELECT pg_terminate_backend(unnest(ARRAY[" + pids + "]))");
        }
    }

    private static List<String> backendsOfRun(Db db) {
        return Client.runOnce(
                db,
                "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND client_port IS NOT NULL AND application_name <> 'script' ORDER BY backend_start");
    }
}
