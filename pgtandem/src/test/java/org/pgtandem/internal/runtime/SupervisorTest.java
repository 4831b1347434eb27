package org.pgtandem.internal.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.slf4j.event.Level;

/** The order of a job's phases and its outcome. The tests of runs and streams cover the leader lock. */
class SupervisorTest {
    private final PgtandemException refusal = PgtandemException.refused("no", null, null);

    private static final class Job implements SupervisedJob {
        final Supervisor supervisor = new Supervisor(
                new Supervisor.Policy("test", "held", Duration.ZERO, Level.DEBUG), new RunCounters(), this);
        final List<String> calls = new CopyOnWriteArrayList<>();
        final CountDownLatch begun = new CountDownLatch(1);
        private final boolean orderly;
        private final Consumer<Supervisor> work;

        Job(boolean orderly, Consumer<Supervisor> work) {
            this.orderly = orderly;
            this.work = work;
        }

        Job start() throws InterruptedException {
            supervisor.start();
            begun.await();
            return this;
        }

        @Override
        public void run() {
            begun.countDown();
            work.accept(supervisor);
            note("returned");
        }

        @Override
        public PgtandemException toException(Throwable failure) {
            return Failures.wrap("test", failure);
        }

        @Override
        public boolean canStopGracefully() {
            return orderly;
        }

        @Override
        public void beforeRelease() {
            note("before");
        }

        @Override
        public void afterRelease(Optional<PgtandemException> failure) {
            note("after" + failure.map(cause -> " " + cause.getMessage()).orElse(""));
        }

        private void note(String call) {
            Thread thread = Thread.currentThread();
            calls.add(call
                    + (thread.isInterrupted() ? ", interrupted" : "")
                    + (thread.getName().equals("pgtandem-test") ? "" : ", on another thread"));
        }
    }

    @Test
    void aJobThatCanStopInGoodOrderIsNotInterrupted() throws InterruptedException {
        Job job = new Job(true, supervisor -> Waits.until(supervisor::isStopping, 1)).start();
        job.supervisor.close();

        assertThat(job.calls).containsExactly("returned", "before", "after");
    }

    @Test
    void aCancelledJobCleansUpUninterruptedAndHasNotFailed() throws InterruptedException {
        Job job = new Job(false, supervisor -> waitForEver()).start();
        job.supervisor.close();
        job.supervisor.join();

        assertThat(job.calls).containsExactly("before", "after");
    }

    @Test
    void theScopeIsClosedBetweenTheTwoCleanupsAndAFailureReachesJoin() throws InterruptedException {
        Job job = new Job(false, supervisor -> {
            throw refusal;
        });
        job.supervisor.scope().spawn("holder", () -> {
            try {
                waitForEver();
            } finally {
                job.calls.add("released");
            }
        });
        job.start();

        assertThatThrownBy(job.supervisor::join).isSameAs(refusal);
        assertThat(job.calls).containsExactly("before", "released", "after no");
    }

    @Test
    void aJobMayCloseItself() throws InterruptedException {
        Job job = new Job(false, Supervisor::close).start();
        job.supervisor.join();

        assertThat(job.calls).containsExactly("returned", "before", "after");
    }

    @Test
    void aSecondThreadCanDecideTheOutcome() throws InterruptedException {
        endedBy(() -> {}).supervisor.join();

        Job failed = endedBy(() -> {
            throw refusal;
        });
        assertThatThrownBy(failed.supervisor::join).isSameAs(refusal);
    }

    @Test
    void pausesGrowUntilThereIsProgress() {
        Supervisor supervisor = new Job(false, unused -> {}).supervisor;
        List<Long> pauses = new ArrayList<>();

        supervisor.repeatUntilSuccess(
                () -> {
                    if (supervisor.keepsFailing()) {
                        supervisor.resetFailures();
                    }
                    return pauses.size() == 8;
                },
                pauses::add);

        assertThat(pauses).containsExactly(100L, 200L, 400L, 800L, 1600L, 3200L, 100L, 200L);
    }

    private static Job endedBy(Runnable second) throws InterruptedException {
        return new Job(false, supervisor -> {
                    supervisor.cancelAfter("second", second);
                    waitForEver();
                })
                .start();
    }

    private static void waitForEver() {
        Waits.until(() -> false, 1000);
    }
}
