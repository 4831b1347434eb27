package org.pgtandem.benchmark;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.pgtandem.sandbox.Postgres;

/** Times each installed tool on the workloads, in turns. Prints the medians, and draws them. */
final class ToolComparison {
    private ToolComparison() {}

    static void run(Postgres postgres, List<Workload> workloads, int rounds) throws IOException {
        Map<Workload, Map<Tool, Double>> medians = new EnumMap<>(Workload.class);
        Harness harness = new Harness(postgres);
        for (Workload workload : workloads) {
            List<Tool> tools = Stream.of(Tool.values())
                    .filter(tool -> tool.takes(workload) && tool.isInstalledFor(postgres))
                    .toList();
            medians.put(workload, measure(harness, workload, tools, rounds));
        }
        Path chart = Files.writeString(Benchmarks.RESULTS.resolve("comparison.svg"), Chart.of(medians));
        System.out.println("The chart is " + chart);
    }

    private static Map<Tool, Double> measure(Harness harness, Workload workload, List<Tool> tools, int rounds) {
        Map<Tool, List<Double>> times = new EnumMap<>(Tool.class);
        for (int round = 1; round <= rounds; round++) {
            for (Tool tool : tools) {
                System.err.printf("%s, round %d: %s...%n", workload.title, round, tool.label);
                times.computeIfAbsent(tool, unused -> new ArrayList<>()).add(harness.time(tool, workload));
            }
        }
        System.out.println(workload.title);
        Map<Tool, Double> medians = new EnumMap<>(Tool.class);
        times.forEach((tool, each) -> {
            medians.put(tool, Benchmarks.median(each));
            System.out.printf(
                    "  %-12s %8s  (%s to %s)  built-in takes %.1f times as long%n",
                    tool.label,
                    Chart.time(medians.get(tool)),
                    Chart.time(Collections.min(each)),
                    Chart.time(Collections.max(each)),
                    medians.get(Tool.BUILT_IN) / medians.get(tool));
        });
        return medians;
    }
}
