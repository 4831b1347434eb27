package org.pgtandem.benchmark;

import java.time.Duration;
import java.util.List;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.testing.Link;

/** Measures a backlog's apply rate with network delay to either server, as a fraction of its rate without. */
final class Distance {
    private static final Duration ROUND_TRIP = Duration.ofMillis(20);

    /** A start takes some dozens of round trips whatever the backlog, so it is timed with one row and taken off. */
    private record Timing(double start, double backlog) {}

    private Distance() {}

    static void run(Postgres postgres) {
        Track track = new Track(postgres);
        for (Workload workload : List.of(Workload.OLTP, Workload.WIDE)) {
            System.out.println(workload.title);
            track.with(workload::fill, Ours::new, heat -> compare(heat, workload));
        }
    }

    private static boolean compare(Track.Heat<Ours> heat, Workload workload) {
        heat.copy();
        Timing near = time(heat, workload, Duration.ZERO, Duration.ZERO);
        print("no delay", near, near);
        print("source 20 ms away", time(heat, workload, ROUND_TRIP, Duration.ZERO), near);
        print("target 20 ms away", time(heat, workload, Duration.ZERO, ROUND_TRIP), near);
        return true;
    }

    /** The proxies take processor time, so they are there without a delay too. */
    private static Timing time(Track.Heat<Ours> heat, Workload workload, Duration toSource, Duration toTarget) {
        try (Link source = new Link(heat.source(), toSource);
                Link target = new Link(heat.target(), toTarget)) {
            heat.contender().setFlags("--source", source.uri(), "--target", target.uri());
            double whole = heat.drain(workload, 1);
            heat.contender().command("wait");
            double start = heat.drain(workload, 0);
            heat.contender().stop();
            return new Timing(start, whole - start);
        }
    }

    private static void print(String name, Timing timing, Timing near) {
        System.out.printf(
                "  %-18s start %.1f s, backlog %.1f s, %.0f%% of the rate%n",
                name, timing.start(), timing.backlog(), 100 * near.backlog() / timing.backlog());
    }
}
