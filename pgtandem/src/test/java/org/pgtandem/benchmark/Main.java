package org.pgtandem.benchmark;

import java.nio.file.Files;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.pgtandem.sandbox.Postgres;

/** What {@code bin/benchmark} runs. */
public final class Main {
    private static final String USAGE = """
            Usage: bin/benchmark [--postgres=18] [--rounds=3] [NAME...]
            Beside other tools (the default is all of these): oltp scattered bulk keyless copy latency
            Others: wide distance rows tables verify cutover stream source-cost table-changes
            Alone: kafka""";

    private interface Benchmark {
        void run(Postgres postgres) throws Exception;
    }

    private static final Map<String, Benchmark> OTHERS = Map.of(
            "distance", NetworkDelayBenchmark::run,
            "rows", ScaleBenchmark::ofRows,
            "tables", ScaleBenchmark::ofTables,
            "verify", unused -> VerifyBenchmark.main(new String[0]),
            "cutover", unused -> CutoverBenchmark.main(new String[0]),
            "stream", unused -> StreamBenchmark.main(new String[0]),
            "source-cost", unused -> SourceCostBenchmark.main(new String[0]),
            "table-changes", unused -> TableChangesBenchmark.main(new String[] {"500", "1000"}));

    private Main() {}

    public static void main(String[] arguments) throws Exception {
        String version = "18";
        int rounds = 3;
        List<Workload> workloads = new ArrayList<>();
        List<Benchmark> others = new ArrayList<>();
        for (String argument : arguments) {
            if (argument.matches("--postgres=[\\d.]+")) {
                version = argument.substring(argument.indexOf('=') + 1);
            } else if (argument.matches("--rounds=[1-9]\\d?")) {
                rounds = Integer.parseInt(argument.substring(argument.indexOf('=') + 1));
            } else if (OTHERS.containsKey(argument)) {
                others.add(OTHERS.get(argument));
            } else {
                workloads.add(workloadNamed(argument));
            }
        }
        if (workloads.isEmpty() && others.isEmpty()) {
            workloads.addAll(EnumSet.complementOf(EnumSet.of(Workload.WIDE)));
        }
        Files.createDirectories(Benchmarks.RESULTS);
        Postgres postgres = Postgres.closestTo(version);
        if (!workloads.isEmpty()) {
            ToolComparison.run(postgres, workloads, rounds);
        }
        for (Benchmark other : others) {
            other.run(postgres);
        }
    }

    private static Workload workloadNamed(String name) {
        Optional<Workload> found = Stream.of(Workload.values())
                .filter(each -> each.name().equalsIgnoreCase(name))
                .findFirst();
        if (found.isEmpty()) {
            System.err.println(USAGE);
            System.exit(2);
        }
        return found.orElseThrow();
    }
}
