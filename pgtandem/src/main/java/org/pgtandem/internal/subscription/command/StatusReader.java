package org.pgtandem.internal.subscription.command;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.check.ContinuityCheck;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.source.Slot;
import org.pgtandem.internal.target.constraints.BypassedConstraints;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.PositionStore;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.SequenceRoundStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.Conflict;
import org.pgtandem.model.Problem;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;

/** The {@code status} command. It works without a {@code run} process, and reports what it can without the source. */
public final class StatusReader {
    private record TableReport(
            String name,
            TableStatus.State state,
            long copiedRows,
            double copiedFraction,
            long sizeBytes,
            Optional<Problem> error)
            implements TableStatus {}

    private record Report(
            String name,
            Status.State state,
            boolean reversed,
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

    /** The part of the status that is read from the source. */
    private record SourceView(
            Optional<Slot.State> slot, Instant now, Optional<Problem> problem, Map<Long, Long> memberships) {}

    private final @Nullable Supplier<PgConnection> source;
    private final PgConnection target;
    private final List<String> warnings = new ArrayList<>();

    public StatusReader(@Nullable Supplier<PgConnection> source, PgConnection target) {
        this.source = source;
        this.target = target;
    }

    public Status read(String name) {
        return read(name, false);
    }

    /**
     * Reads the status of a subscription.
     *
     * @param reversed whether it is a reverse subscription, which runs from the user's target to the user's source
     */
    public Status read(String name, boolean reversed) {
        SubscriptionStore store = new SubscriptionStore(target);
        StoredSubscription subscription = store.require(name);
        String id = subscription.id();
        boolean established = subscription.phase() == StoredSubscription.Phase.RUNNING;
        boolean running = store.leaderPid(name).isPresent();
        SubscriptionState stored = new SubscriptionState(target, id);
        List<RequestStore.Request> requests = stored.requests().pending().stream()
                .filter(request -> request.kind().changesTarget())
                .toList();
        List<StoredTable> tables = stored.tables().all();
        boolean streams = established && !subscription.settings().onlySequences();
        Optional<SequenceRoundStore.Round> sequences =
                stored.sequenceRounds().last().filter(round -> round.count() > 0);
        sequences.ifPresent(round -> warnings.addAll(round.problems()));
        Optional<SourceView> view = streams ? viewSource(subscription) : Optional.empty();
        PositionStore.Position position = stored.position().read();
        List<ProblemStore.Entry> problems = problems(id, view);
        int steps = stored.steps().count();
        List<BypassedConstraints.Entry> bypassed = new BypassedConstraints(target, id).all();
        if (!bypassed.isEmpty()) {
            warnings.add("bypassed on the target, until `pgtandem cutover` or `pgtandem drop`: "
                    + Lists.abbreviate(bypassed));
        }
        long suspended = new SuspendedConstraints(target, id).count();
        if (suspended > 0) {
            warnings.add(
                    suspended
                            + " foreign keys, triggers and rules are suspended on the target, until `pgtandem cutover` or `pgtandem drop`");
        }
        Optional<Slot.State> slot = view.flatMap(SourceView::slot);
        Optional<Long> lagBytes = slot.map(
                state -> Math.max(0, state.current().value() - position.lsn().value()));
        Map<Conflict.Kind, Long> conflicts = stored.conflicts().counts();
        collectWarnings(
                subscription, running, slot, conflicts.getOrDefault(Conflict.Kind.DELETE_MISSING, 0L), problems);
        boolean copying = !established
                || steps > 0
                || !requests.isEmpty()
                || !tables.stream().allMatch(StoredTable::isReady);
        return new Report(
                name,
                adjustForCutover(
                        subscription,
                        reversed,
                        subscription.paused() ? Status.State.PAUSED : state(problems, running, copying)),
                reversed,
                streams ? Optional.of(position.lsn().toString()) : Optional.empty(),
                optionalLong(lagBytes),
                lagBytes.map(bytes -> lag(bytes, position, view.orElseThrow().now())),
                optionalLong(slot.map(Slot.State::retainedBytes)),
                stored.parked().state().bytes(),
                problems.stream().map(ProblemStore.Entry::problem).findFirst(),
                running ? subscription.waitingFor() : List.of(),
                List.copyOf(warnings),
                withRequests(tables, requests, table -> report(table, problems, view)),
                conflicts,
                stored.verifyMarks().marked().stream()
                        .map(table -> table.name().toString())
                        .toList(),
                Stream.concat(
                                tables.stream()
                                        .filter(table -> !table.logged())
                                        .map(table -> "unlogged table " + table.name()),
                                subscription.copiedOnce().stream())
                        .toList(),
                steps,
                sequences.map(SequenceRoundStore.Round::count).orElse(0),
                sequences.map(SequenceRoundStore.Round::age));
    }

    private Optional<SourceView> viewSource(StoredSubscription subscription) {
        if (source == null) {
            return Optional.empty();
        }
        try {
            PgConnection connection = source.get();
            subscription.requireSource(connection);
            CutoverNotes.warningFor(connection, subscription.name()).ifPresent(warnings::add);
            Optional<Problem> problem = ContinuityCheck.problem(connection, target, subscription);
            return Optional.of(new SourceView(
                    new Slot(connection, subscription).state(),
                    Instant.ofEpochMilli(connection.queryLong("SELECT (extract(epoch FROM now()) * 1000)::int8")),
                    problem,
                    new Publication(connection, subscription).memberships()));
        } catch (DatabaseException failure) {
            warnings.add("the source does not answer. " + failure.explanation());
            return Optional.empty();
        }
    }

    /**
     * Returns the stored errors, together with any problem that the source shows now, since no {@code run} process may
     * be up to notice it.
     */
    private List<ProblemStore.Entry> problems(String id, Optional<SourceView> view) {
        List<ProblemStore.Entry> problems =
                new ArrayList<>(new SubscriptionState(target, id).problems().all());
        view.flatMap(SourceView::problem).ifPresent(problem -> {
            problems.removeIf(entry -> entry.subject().equals(ProblemStore.STREAM));
            problems.add(0, new ProblemStore.Entry(ProblemStore.STREAM, problem, true, 0));
        });
        problems.sort(Comparator.comparing(entry -> !entry.subject().equals(ProblemStore.WAL_LIMIT)));
        return problems;
    }

    private void collectWarnings(
            StoredSubscription subscription,
            boolean running,
            Optional<Slot.State> slot,
            long missingDeletes,
            List<ProblemStore.Entry> problems) {
        if (subscription.phase() == StoredSubscription.Phase.DROPPING) {
            warnings.add("a drop was begun; finish it with `pgtandem drop --yes`");
        } else if (!running && !problems.isEmpty()) {
            warnings.add("no `run` is up");
        }
        if (subscription.paused()) {
            warnings.add(
                    (running ? "paused" : "paused, and no `run` is up to park the changes, so the source keeps its WAL")
                            + "; `pgtandem resume` continues");
        }
        SubscriptionState stored = subscription.state(target);
        if (running) {
            stored.parked().limitWarning().ifPresent(warnings::add);
        }
        slot.flatMap(state -> state.warning(subscription.settings().maxRetainedWal()))
                .ifPresent(warnings::add);
        if (missingDeletes > 0) {
            warnings.add(
                    missingDeletes
                            + " rows that were deleted on the source were not on the target; something else may be changing it");
        }
        CutoverNotes.warningFor(target, subscription.name()).ifPresent(warnings::add);
        warnings.addAll(subscription.warnings());
        DifferenceStore differences = stored.differences();
        warnOf("these differ from the source: ", differences.unresolved());
        warnOf("these differ from the source, which was accepted: ", differences.accepted());
    }

    private void warnOf(String prefix, List<DifferenceStore.Entry> differences) {
        if (!differences.isEmpty()) {
            warnings.add(prefix
                    + Lists.abbreviate(differences.stream()
                            .map(DifferenceStore.Entry::name)
                            .distinct()
                            .toList()));
        }
    }

    private static Status.State adjustForCutover(
            StoredSubscription subscription, boolean reversed, Status.State state) {
        return subscription.phase() == StoredSubscription.Phase.CUT_OVER
                        || (reversed && state == Status.State.STREAMING)
                ? Status.State.CUT_OVER
                : state;
    }

    private static Status.State state(List<ProblemStore.Entry> problems, boolean running, boolean copying) {
        if (problems.stream().anyMatch(ProblemStore.Entry::blocking)) {
            return Status.State.BLOCKED;
        }
        if (!running) {
            return Status.State.STOPPED;
        }
        return copying ? Status.State.COPYING : Status.State.STREAMING;
    }

    /**
     * Returns the tables' statuses with the pending requests applied. A table shows as queued, or disappears, as soon
     * as the request is made, even if no {@code run} process has handled it yet.
     */
    private static List<TableStatus> withRequests(
            List<StoredTable> tables, List<RequestStore.Request> requests, Function<StoredTable, TableStatus> report) {
        Map<Long, TableName> members = new LinkedHashMap<>();
        Map<Long, TableStatus> reports = new HashMap<>();
        tables.stream().filter(StoredTable::logged).forEach(table -> {
            members.put(table.oid(), table.name());
            reports.put(table.oid(), report.apply(table));
        });
        for (RequestStore.Request request : requests) {
            request.applyTo(members);
            reports.keySet()
                    .removeIf(oid -> request.kind() == RequestStore.Kind.ALL
                            || request.tables().containsKey(oid));
        }
        return members.entrySet().stream()
                .map(member -> reports.getOrDefault(
                        member.getKey(),
                        new TableReport(
                                member.getValue().toString(), TableStatus.State.QUEUED, 0, 0, 0, Optional.empty())))
                .toList();
    }

    private static TableStatus report(StoredTable table, List<ProblemStore.Entry> problems, Optional<SourceView> view) {
        Optional<Problem> error = problems.stream()
                .filter(entry -> entry.blocking() && affects(entry, table))
                .map(ProblemStore.Entry::problem)
                .findFirst();
        if (error.isEmpty()
                && table.isReady()
                && view.isPresent()
                && view.get().memberships().getOrDefault(table.oid(), 0L) != table.publicationRelOid()) {
            error = Optional.of(Problem.of(
                    "table " + table.name() + " was dropped on the source, or taken out of our publication",
                    null,
                    null));
        }
        return new TableReport(
                table.name().toString(),
                error.isPresent() ? TableStatus.State.BLOCKED : table.state().status(),
                table.copiedRows(),
                table.copiedFraction(),
                table.sizeBytes(),
                error);
    }

    /**
     * Returns whether an error affects the table. An error that stops the stream and names no table affects every
     * table.
     */
    private static boolean affects(ProblemStore.Entry entry, StoredTable table) {
        if (entry.subject().equals(ProblemStore.STREAM)) {
            return entry.problem().table().map(table.name().toString()::equals).orElse(true);
        }
        return entry.subject().equals(ProblemStore.tableSubject(table.oid()));
    }

    private static Duration lag(long lagBytes, PositionStore.Position position, Instant sourceNow) {
        Duration behind = Duration.between(position.sourceTime(), sourceNow);
        return lagBytes == 0 || behind.isNegative() ? Duration.ZERO : behind;
    }

    private static OptionalLong optionalLong(Optional<Long> value) {
        return value.map(OptionalLong::of).orElse(OptionalLong.empty());
    }
}
