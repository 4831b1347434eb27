package org.pgtandem.cli;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import org.pgtandem.model.Conflict;
import org.pgtandem.model.Problem;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;

/** Statuses to render. */
public final class Samples {
    private Samples() {}

    record SampleTable(
            String name,
            TableStatus.State state,
            long copiedRows,
            double copiedFraction,
            long sizeBytes,
            Optional<Problem> error)
            implements TableStatus {}

    record SampleStatus(
            String name,
            Status.State state,
            Optional<String> position,
            OptionalLong lagBytes,
            Optional<Duration> lag,
            OptionalLong retainedWalBytes,
            long parkedBytes,
            Optional<Problem> error,
            List<String> waitingFor,
            List<String> warnings,
            List<TableStatus> tables,
            Map<Conflict.Kind, Long> conflicts,
            List<String> needingVerify,
            List<String> copiedOnce,
            int pendingSchemaSteps,
            int sequenceCount,
            Optional<Duration> sequenceAge)
            implements Status {}

    public static TableStatus table(String name, TableStatus.State state, long rows, double fraction, long bytes) {
        return new SampleTable(name, state, rows, fraction, bytes, Optional.empty());
    }

    /** With no figure known. */
    public static Status status(Status.State state, TableStatus... tables) {
        return new SampleStatus(
                "default",
                state,
                Optional.empty(),
                OptionalLong.empty(),
                Optional.empty(),
                OptionalLong.empty(),
                0,
                Optional.empty(),
                List.of(),
                List.of(),
                List.of(tables),
                Map.of(),
                List.of(),
                List.of(),
                0,
                0,
                Optional.empty());
    }

    /** With everything known. */
    static Status blocked() {
        Conflict conflict = new Conflict(
                Conflict.Kind.UPDATE_MISSING,
                745,
                List.of("1 UPDATE public.\"B\"", "2 INSERT public.a"),
                Optional.of("(id, v)=(7, new)"),
                Optional.empty());
        Optional<Problem> error = Optional.of(Problem.of("no such row", null, "Put it back.")
                .at("public.\"B\"", "(id)=(7)", "0/2A")
                .causedBy(conflict));
        List<TableStatus> tables = List.of(
                table("public.a", TableStatus.State.READY, 1200, 1, 8192),
                new SampleTable("public.\"B\"", TableStatus.State.BLOCKED, 5, 1, 100, error));
        return new SampleStatus(
                "shop",
                Status.State.BLOCKED,
                Optional.of("0/10"),
                OptionalLong.of(2048),
                Optional.of(Duration.ofMillis(1500)),
                OptionalLong.of(3 << 20),
                5 << 20,
                error,
                List.of("a lock held by pid 9"),
                List.of("much WAL"),
                tables,
                Map.of(Conflict.Kind.DELETE_MISSING, 1500L, Conflict.Kind.UPDATE_MISSING, 1L),
                List.of("public.a"),
                List.of("public.scratch"),
                2,
                1200,
                Optional.of(Duration.ofMillis(400)));
    }
}
