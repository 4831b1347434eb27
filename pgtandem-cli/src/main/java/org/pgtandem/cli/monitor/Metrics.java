package org.pgtandem.cli.monitor;

import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.MultiGauge;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.jvm.JvmMemoryMetrics;
import io.micrometer.core.instrument.binder.system.UptimeMetrics;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.pgtandem.cli.terminal.TableProgress;
import org.pgtandem.model.Activity;
import org.pgtandem.model.Conflict;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;

/**
 * The Prometheus metrics. No label names a table, so the number of series is fixed. A value that is currently unknown
 * has no sample.
 *
 * <p>Scrapes are serialized, and each first sets all gauges from one {@link Reading}.
 */
final class Metrics {
    private record Figure(Tags tags, double value) {}

    private final PrometheusMeterRegistry registry = new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);
    private final List<Consumer<Reading>> gauges = new ArrayList<>();
    private final Sampler sampler;

    Metrics(String name, Sampler sampler) {
        this.sampler = sampler;
        registry.config().commonTags("name", name);
        new JvmMemoryMetrics().bindTo(registry);
        new UptimeMetrics().bindTo(registry);
        defineProcess();
        defineStream();
        defineTables();
    }

    synchronized String scrape() {
        Reading reading = sampler.reading();
        gauges.forEach(gauge -> gauge.accept(reading));
        return registry.scrape();
    }

    private void defineProcess() {
        gauge(
                "status.up",
                "Whether the status is current",
                reading -> flag(reading.status().isPresent()));
        gauge("status.age.seconds", "The time since the status was read", reading -> seconds(reading.age()));
        gauge(
                "ready",
                "Whether /ready answers 200",
                reading -> flag(reading.whyNotReady().isEmpty()));
        gauge("standby", "Whether another process does the work", reading -> flag(isWaitingProcess()));
        counter("changes", "Inserts, updates and deletes that this process has replicated", Activity::changes);
        counter("copied.rows", "Existing rows that this process has read", Activity::copiedRows);
    }

    private void defineStream() {
        statusGauge(
                "state",
                "1 for the current state",
                status -> each("state", Status.State.values(), state -> state == status.state() ? 1 : 0));
        statusGauge(
                "error",
                "Whether there is an unresolved error",
                status -> flag(status.error().isPresent()));
        statusGauge(
                "warnings",
                "The warnings in the status",
                status -> one(status.warnings().size()));
        statusGauge("lag.seconds", "How far the target or the output is behind", status -> seconds(status.lag()));
        statusGauge("lag.bytes", "The source's WAL past our position", status -> ifKnown(status.lagBytes()));
        statusGauge(
                "retained.wal.bytes",
                "The WAL that the source keeps for us",
                status -> ifKnown(status.retainedWalBytes()));
        statusGauge(
                "parked.bytes",
                "The changes that are parked on the target",
                status -> one((double) status.parkedBytes()));
        statusGauge(
                "conflicts",
                "The conflicts since the subscription was created",
                status -> each(
                        "kind",
                        Conflict.Kind.values(),
                        kind -> status.conflicts().getOrDefault(kind, 0L)));
        statusGauge(
                "sequence.age.seconds",
                "The time since all sequences were read",
                status -> seconds(status.sequenceAge()));
    }

    private void defineTables() {
        statusGauge(
                "tables",
                "The tables in each state",
                status -> each(
                        "state",
                        TableStatus.State.values(),
                        state -> TableProgress.inState(status.tables(), state).size()));
        statusGauge(
                "copied.ratio",
                "An estimate of how much of all tables is copied",
                status -> one(TableProgress.totalFraction(status.tables())));
        statusGauge(
                "tables.needing.verify",
                "The tables that may differ from the source's",
                status -> one(status.needingVerify().size()));
        statusGauge(
                "pending.schema.steps",
                "Indexes and other parts of the schema still to be made",
                status -> one(status.pendingSchemaSteps()));
    }

    private boolean isWaitingProcess() {
        return sampler.activity().filter(Activity::isStandby).isPresent();
    }

    private void counter(String name, String description, ToLongFunction<Activity> count) {
        FunctionCounter.builder(
                        "pgtandem." + name,
                        sampler,
                        source -> source.activity()
                                .map(count::applyAsLong)
                                .orElse(0L)
                                .doubleValue())
                .description(description)
                .register(registry);
    }

    private void statusGauge(String name, String description, Function<Status, Stream<Figure>> figures) {
        gauge(name, description, reading -> reading.status().stream().flatMap(figures));
    }

    private void gauge(String name, String description, Function<Reading, Stream<Figure>> figures) {
        MultiGauge gauge =
                MultiGauge.builder("pgtandem." + name).description(description).register(registry);
        gauges.add(reading -> gauge.register(
                figures.apply(reading)
                        .<MultiGauge.Row<?>>map(figure -> MultiGauge.Row.of(figure.tags(), figure.value()))
                        .toList(),
                true));
    }

    private static <T> Stream<Figure> each(String label, T[] values, ToLongFunction<T> figure) {
        return Arrays.stream(values)
                .map(value -> new Figure(Tags.of(label, String.valueOf(value)), (double) figure.applyAsLong(value)));
    }

    private static Stream<Figure> one(double value) {
        return Stream.of(new Figure(Tags.empty(), value));
    }

    private static Stream<Figure> flag(boolean set) {
        return one(set ? 1 : 0);
    }

    private static Stream<Figure> ifKnown(OptionalLong figure) {
        return figure.isPresent() ? one((double) figure.getAsLong()) : Stream.empty();
    }

    private static Stream<Figure> seconds(Optional<Duration> duration) {
        return duration.stream().flatMap(known -> one((double) known.toMillis() / 1000));
    }
}
