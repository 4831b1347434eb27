package org.pgtandem.benchmark;

import java.time.Duration;
import java.util.List;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.testing.FaultProxy;

/** Measures a backlog's apply rate with network delay to either server, as a fraction of its rate without. */
final class NetworkDelayBenchmark {
    private static final Duration ROUND_TRIP = Duration.ofMillis(20);

    /** A start takes some dozens of round trips whatever the backlog, so it is timed with one row and taken off. */
    private record Timing(double start, double backlog) {}

    private NetworkDelayBenchmark() {}

    static void run(Postgres postgres) {
        Harness harness = new Harness(postgres);
        for (Workload workload : List.of(Workload.OLTP, Workload.WIDE)) {
            System.out.println(workload.title);
            harness.with(workload::fill, PgtandemDriver::new, trial -> compare(trial, workload));
        }
    }

    private static boolean compare(Harness.Trial<PgtandemDriver> trial, Workload workload) {
        trial.copy();
        Timing withoutDelay = time(trial, workload, Duration.ZERO, Duration.ZERO);
        print("no delay", withoutDelay, withoutDelay);
        print("source 20 ms away", time(trial, workload, ROUND_TRIP, Duration.ZERO), withoutDelay);
        print("target 20 ms away", time(trial, workload, Duration.ZERO, ROUND_TRIP), withoutDelay);
        return true;
    }

    /** The proxies take processor time, so they are there without a delay too. */
    private static Timing time(
            Harness.Trial<PgtandemDriver> trial, Workload workload, Duration toSource, Duration toTarget) {
        try (FaultProxy source = new FaultProxy(trial.source(), toSource);
                FaultProxy target = new FaultProxy(trial.target(), toTarget)) {
            trial.driver().setFlags("--source", source.uri(), "--target", target.uri());
            double whole = trial.drain(workload, 1);
            trial.driver().command("wait");
            double start = trial.drain(workload, 0);
            trial.driver().stop();
            return new Timing(start, whole - start);
        }
    }

    private static void print(String name, Timing timing, Timing withoutDelay) {
        System.out.printf(
                "  %-18s start %.1f s, backlog %.1f s, %.0f%% of the rate%n",
                name, timing.start(), timing.backlog(), 100 * withoutDelay.backlog() / timing.backlog());
    }
}
