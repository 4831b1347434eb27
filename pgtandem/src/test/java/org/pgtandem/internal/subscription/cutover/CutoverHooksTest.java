package org.pgtandem.internal.subscription.cutover;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.WriteProbe;

/** Once --before-fence has started, the right one of --on-ready and --on-abort follows. */
class CutoverHooksTest {
    private static final Runnable FAILING = CutoverHooksTest::fail;

    private final List<String> calls = new CopyOnWriteArrayList<>();

    private static void fail() {
        throw new IllegalStateException("no pooler");
    }

    /** Each hook notes whether the side that it would send clients to takes writes. */
    private CutoverOptions hooked(Pair pair) {
        return CutoverOptions.defaults()
                .withBeforeFence(() -> calls.add("before " + WriteProbe.takesWrites(pair.source)))
                .withOnReady(() -> calls.add("ready " + WriteProbe.takesWrites(pair.target)))
                .withOnAbort(() -> calls.add("abort " + WriteProbe.takesWrites(pair.source)));
    }

    private void assertCalls(String... expected) {
        assertThat(calls).containsExactly(expected);
        calls.clear();
    }

    @Test
    void afterAFailureATimeoutAndAnInterruption() {
        try (Pair pair = new Pair()) {
            pair.replicate(WriteProbe.SCHEMA);
            CutoverOptions options = hooked(pair);

            pair.once(FaultPoint.CUTOVER_ARMED, FAILING);
            assertThatThrownBy(() -> pair.cutover(options)).hasMessageContaining("takes writes as before");
            assertCalls();

            assertThatThrownBy(() -> pair.cutover(options.withBeforeFence(FAILING)))
                    .hasMessageContainingAll("could not run --before-fence", "no pooler");
            assertCalls("abort true");

            Runnable hanging = () -> {
                try {
                    new CountDownLatch(1).await();
                } catch (InterruptedException stopped) {
                    calls.add("stopped " + WriteProbe.takesWrites(pair.source));
                }
            };
            assertThatThrownBy(() ->
                            pair.cutover(options.withBeforeFence(hanging).withMaxDowntime(Duration.ofMillis(500))))
                    .hasMessageContaining("It was running --before-fence");
            assertCalls("stopped true", "abort true");

            pair.once(FaultPoint.CUTOVER_DRAINED, FAILING);
            assertThatThrownBy(() -> pair.cutover(options.withReverse(true).withOnAbort(FAILING)))
                    .hasMessageContaining("--on-abort has failed");
            assertThat(pair.target.sql(
                            "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"))
                    .isEmpty();
            assertThatThrownBy(() -> pair.subscription().abortCutover(options.withOnAbort(FAILING)))
                    .hasMessageContaining("could not run --on-abort");
            pair.subscription().abortCutover(options);
            assertThat(pair.subscription().abortCutover(options)).isEmpty();
            assertCalls("before true", "abort true");

            Thread caller = Thread.currentThread();
            pair.once(FaultPoint.CUTOVER_COMMITTED, () -> {
                caller.interrupt();
                Waits.sleep(Long.MAX_VALUE);
            });
            pair.cutover(options.withOnAbort(FAILING));
            assertThat(Thread.interrupted()).isTrue();
            assertCalls("before true", "ready true");
        }
    }

    @Test
    void afterAKill() {
        try (Pair pair = new Pair()) {
            pair.replicate(WriteProbe.SCHEMA);
            CutoverOptions options = hooked(pair);

            pair.killAt("cutover", FaultPoint.CUTOVER_FENCED, 1);
            assertThatThrownBy(() -> pair.cutover(options.withFailback(true)))
                    .hasMessageContaining("a cutover is unfinished");
            assertCalls();
            pair.subscription().pause();
            assertThatThrownBy(() -> pair.cutover(options))
                    .hasMessageContaining("is paused; the source takes writes as before");
            assertCalls("abort true");
            pair.subscription().resume();
            pair.await();

            pair.killAt("cutover", FaultPoint.CUTOVER_COMMITTED, 1);
            assertThatThrownBy(() -> pair.subscription().abortCutover(options))
                    .hasMessageContaining("cannot be aborted");
            pair.cutover(options);
            assertCalls("ready true");

            // A failback that is cut short is not taken for a finished cutover.
            pair.await();
            CutoverOptions failback = CutoverOptions.defaults().withFailback(true);
            assertThatThrownBy(() -> pair.cutover(failback.withOnReady(FAILING)))
                    .hasMessageContaining("no pooler");
            assertThatThrownBy(() -> pair.cutover(options)).hasMessageContaining("a failback is unfinished");
            assertThat(pair.cutover(failback).wasFinished()).isFalse();
            assertCalls();
            WriteProbe.assertOnlyWritable(pair.source, pair.target);
        }
    }
}
