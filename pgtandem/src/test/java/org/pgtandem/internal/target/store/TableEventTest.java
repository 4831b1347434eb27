package org.pgtandem.internal.target.store;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.target.store.TableEvent.Admitted;
import org.pgtandem.internal.target.store.TableEvent.CaughtUp;
import org.pgtandem.internal.target.store.TableEvent.CopyBegun;
import org.pgtandem.internal.target.store.TableEvent.IndexesBuilt;
import org.pgtandem.internal.target.store.TableEvent.Removed;
import org.pgtandem.internal.target.store.TableEvent.Requeued;
import org.pgtandem.internal.target.store.TableEvent.RowsLoaded;
import org.pgtandem.internal.target.store.TableEvent.Unpublished;
import org.pgtandem.internal.target.store.TableState.CatchingUp;
import org.pgtandem.internal.target.store.TableState.CopyPlan;
import org.pgtandem.internal.target.store.TableState.Copying;
import org.pgtandem.internal.target.store.TableState.HasSnapshot;
import org.pgtandem.internal.target.store.TableState.Joining;
import org.pgtandem.internal.target.store.TableState.Leaving;
import org.pgtandem.internal.target.store.TableState.LoadMode;
import org.pgtandem.internal.target.store.TableState.Loaded;
import org.pgtandem.internal.target.store.TableState.Queued;
import org.pgtandem.internal.target.store.TableState.Ready;
import org.pgtandem.internal.target.store.TableState.Republishing;
import org.pgtandem.internal.target.store.TableState.Route;
import org.pgtandem.model.TableStatus;

class TableEventTest {
    private static final Snapshot SNAPSHOT = new Snapshot("10:10:");
    private static final CopyPlan FILL = new CopyPlan(7, LoadMode.FILL);
    private static final CopyPlan REPAIR = new CopyPlan(7, LoadMode.REPAIR);
    private static final int WALKS = 500;

    private static final List<TableState> STATES = List.of(
            new Joining(PublishingCause.ofRequest(3), FILL),
            new Republishing(PublishingCause.ofRequest(3), FILL),
            new Queued(FILL),
            new Copying(FILL),
            new Loaded(FILL, SNAPSHOT),
            new CatchingUp(FILL, SNAPSHOT),
            new Ready(),
            new Leaving(PublishingCause.ofRequest(3), false));

    private static final List<TableEvent> EVENTS = List.of(
            new Requeued(9, false),
            new Unpublished(PublishingCause.ofRequest(4)),
            new Admitted(true),
            new CopyBegun(),
            new RowsLoaded(SNAPSHOT),
            new IndexesBuilt(),
            new CaughtUp(),
            new Removed(PublishingCause.ofRequest(4)));

    private record Step(TableState before, TableEvent event, TableState after) {}

    /** A line for each state and a column for each event, in the order of the lists above. */
    @Test
    void onlyTheseTransitionsAreLegal() {
        assertThat(STATES.stream()
                        .map(state -> EVENTS.stream()
                                .map(event -> event.applyTo(state)
                                        .map(next -> next.getClass().getSimpleName())
                                        .orElse("-"))
                                .collect(Collectors.joining(" "))))
                .containsExactly(
                        "Joining Joining Queued - - - - Leaving",
                        "Republishing Republishing Queued - - - - Leaving",
                        "Queued Republishing - Copying - - - Leaving",
                        "Queued - - Copying Loaded - - Leaving",
                        "Queued - - Loaded Loaded CatchingUp - Leaving",
                        "Queued - - CatchingUp Loaded CatchingUp Ready Leaving",
                        "Queued - - - - - - Leaving",
                        "- Leaving - - - - - Leaving");
    }

    @Test
    void onlyATableWithReadersIsRepaired() {
        assertThat(new Requeued(7, true).applyTo(new Ready())).contains(new Queued(REPAIR));
        assertThat(new Requeued(7, true).applyTo(new Copying(FILL))).contains(new Queued(FILL));
    }

    @Test
    void aPlainRequeueEndsARepair() {
        assertThat(new Requeued(9, false).applyTo(new Copying(REPAIR)))
                .contains(new Queued(new CopyPlan(9, LoadMode.REPLACE)));
    }

    @Test
    void aJoiningOrLeavingTableKeepsItsRequest() {
        assertThat(new Unpublished(PublishingCause.ofRequest(4))
                        .applyTo(new Joining(PublishingCause.ofRequest(3), FILL)))
                .contains(new Joining(PublishingCause.ofRequest(3), FILL));
        assertThat(new Requeued(7, false).applyTo(new Republishing(PublishingCause.ofRequest(3), FILL)))
                .contains(new Republishing(PublishingCause.ofRequest(3), FILL));
    }

    @Test
    void aJoiningTableThatHadToBeCreatedHasNoReaders() {
        assertThat(new Admitted(false).applyTo(new Joining(PublishingCause.ofRequest(3), REPAIR)))
                .contains(new Queued(FILL));
        assertThat(new Admitted(true).applyTo(new Joining(PublishingCause.ofRequest(3), REPAIR)))
                .contains(new Queued(REPAIR));
        assertThat(new Admitted(false).applyTo(new Republishing(PublishingCause.ofRequest(3), REPAIR)))
                .contains(new Queued(REPAIR));
    }

    /** These values are part of the stored format. */
    @ParameterizedTest
    @CsvSource({
        "0, JOINING, QUEUED, 3, 7, false",
        "1, REPUBLISHING, QUEUED, 3, 7, false",
        "2, MEMBER, QUEUED, , 7, false",
        "3, MEMBER, COPYING, , 7, false",
        "4, MEMBER, COPYING, , 7, true",
        "5, MEMBER, CATCHING_UP, , 7, true",
        "6, MEMBER, READY, , , false",
        "7, LEAVING, QUEUED, 3, 0, false"
    })
    void eachStateHasItsStoredForm(
            int index,
            StateColumns.PublicationState membership,
            TableStatus.State state,
            Long request,
            Long group,
            boolean hasSnapshot) {
        assertThat(StateColumns.of(STATES.get(index)))
                .isEqualTo(new StateColumns(
                        membership,
                        state,
                        request,
                        group,
                        state == TableStatus.State.READY,
                        false,
                        hasSnapshot ? SNAPSHOT : null));
    }

    @Test
    void aRepairFlagThatTheReleaseLeftBehindIsIgnored() {
        StateColumns.PublicationState member = StateColumns.PublicationState.MEMBER;
        assertThat(new StateColumns(member, TableStatus.State.READY, 5L, 7L, true, true, null).toState())
                .isEqualTo(new Ready());
        assertThat(new StateColumns(member, TableStatus.State.QUEUED, 5L, 7L, false, true, null).toState())
                .isEqualTo(new Queued(FILL));
    }

    @Test
    void everyStateSurvivesBeingStored() {
        Set<Class<?>> reached = new HashSet<>();
        for (Step step : steps()) {
            assertThat(StateColumns.of(step.after()).toState()).isEqualTo(step.after());
            reached.add(step.after().getClass());
        }
        assertThat(reached).hasSameSizeAs(STATES);
    }

    @Test
    void aRouteChangesOnlyWithANewAttemptOrAtTheEndOfACopy() {
        assertThat(steps())
                .filteredOn(step -> step.before().route() != step.after().route())
                .isNotEmpty()
                .allMatch(step -> step.event().raisesAttempt() || step.event() instanceof CaughtUp);
    }

    @Test
    void readersAreNeverForgottenWhileTheTableExists() {
        assertThat(steps())
                .filteredOn(step -> step.before().hasReaders() && !step.after().hasReaders())
                .isNotEmpty()
                .allMatch(
                        step -> step.before() instanceof Joining && step.event().equals(new Admitted(false)));
    }

    /** The source changes between any two events. A snapshot covers what came before it, and nothing later. */
    @Test
    void aTableBecomesReadyOnlyIfNoChangeSinceItsSnapshotWasDropped() {
        int ready = 0;
        for (int seed = 0; seed < WALKS; seed++) {
            Optional<Snapshot> completeSince = Optional.empty();
            for (Step step : walk(seed)) {
                if (step.before().route() == Route.DROP) {
                    completeSince = Optional.empty();
                } else if (step.event() instanceof RowsLoaded loaded) {
                    completeSince = Optional.of(loaded.snapshot());
                }
                if (step.after() instanceof Ready) {
                    assertThat(completeSince).as("seed %d", seed).contains(((HasSnapshot) step.before()).snapshot());
                    ready++;
                }
            }
        }
        assertThat(ready).isGreaterThan(WALKS / 10);
    }

    private static List<Step> steps() {
        List<Step> all = new ArrayList<>();
        for (int seed = 0; seed < WALKS; seed++) {
            all.addAll(walk(seed));
        }
        return all;
    }

    /** The legal ones of many random events, from one of the states in which a table can be listed. */
    private static List<Step> walk(int seed) {
        Random random = new Random(seed);
        TableState state = List.of(
                        new Queued(FILL),
                        new Ready(),
                        new Joining(PublishingCause.ofRequest(1), FILL),
                        new Joining(PublishingCause.ofRequest(1), new CopyPlan(7, LoadMode.REPLACE)))
                .get(random.nextInt(4));
        List<Step> steps = new ArrayList<>();
        for (int count = 0; count < 100; count++) {
            TableEvent event = randomEvent(random, count);
            Optional<TableState> next = event.applyTo(state);
            if (next.isPresent()) {
                steps.add(new Step(state, event, next.get()));
                state = next.get();
            }
        }
        return steps;
    }

    private static TableEvent randomEvent(Random random, int time) {
        return switch (random.nextInt(12)) {
            case 0 ->
                random.nextInt(10) == 0
                        ? new Removed(PublishingCause.ofRequest(time))
                        : new Requeued(time + 1, random.nextBoolean());
            case 1 -> new Unpublished(PublishingCause.ofRequest(time));
            case 2, 3 -> new Admitted(random.nextBoolean());
            case 4, 5 -> new CopyBegun();
            case 6, 7 -> new RowsLoaded(new Snapshot(time + ":" + time + ":"));
            case 8, 9 -> new IndexesBuilt();
            default -> new CaughtUp();
        };
    }
}
