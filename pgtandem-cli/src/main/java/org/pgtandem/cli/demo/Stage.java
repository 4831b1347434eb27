package org.pgtandem.cli.demo;

import java.net.InetSocketAddress;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.pgtandem.Replication;
import org.pgtandem.Subscription;
import org.pgtandem.cli.monitor.Monitor;
import org.pgtandem.cli.terminal.Screen;
import org.pgtandem.cli.terminal.Units;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;

/**
 * The state that the scenes share: both databases, the workload, the replication run and its status page.
 *
 * <p>Only the scenes' thread calls these methods. A watcher thread joins each run. If the run fails, the watcher stores
 * the failure and interrupts the scenes' thread, which would otherwise wait until its timeout for a subscription that
 * will never exist.
 */
final class Stage implements AutoCloseable {
    private static final Duration CATCH_UP_TIMEOUT = Duration.ofMinutes(2);

    private final Shop source;
    private final Shop target;
    private final Subscription subscription;
    private final Load load;
    private final Monitor monitor =
            Monitor.open(InetSocketAddress.createUnresolved("127.0.0.1", 0), "Subscription", "default");
    private @Nullable Replication replication;
    private volatile @Nullable PgtandemException failure;

    Stage(Shop source, Shop target) {
        this.source = source;
        this.target = target;
        subscription = Subscription.between(source.uri(), target.uri())
                .withPgBin(source.server().postgres().bin());
        load = new Load(source);
    }

    Shop source() {
        return source;
    }

    Shop target() {
        return target;
    }

    Subscription subscription() {
        return subscription;
    }

    Load load() {
        return load;
    }

    String pageUrl() {
        return monitor.url();
    }

    void print(String text) {
        Screen.STDOUT.println("   " + text);
    }

    void startRun() {
        Replication run = subscription.start(RunOptions.defaults());
        replication = run;
        monitor.watch(run);
        Thread scenes = Thread.currentThread();
        new Thread(() -> watch(run, scenes), "pgtandem-demo-watcher").start();
    }

    private void watch(Replication run, Thread scenes) {
        try {
            run.join();
        } catch (PgtandemException e) {
            failure = e;
            scenes.interrupt();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    void stopRun() {
        if (replication != null) {
            replication.close();
        }
    }

    /** Waits as {@code pgtandem wait} does, and returns the elapsed time as text. */
    String catchUp() throws InterruptedException {
        long start = System.nanoTime();
        try {
            subscription.await(CATCH_UP_TIMEOUT);
        } catch (InterruptedException e) {
            PgtandemException failed = failure;
            if (failed != null) {
                throw failed;
            }
            throw e;
        }
        return Units.duration(Duration.ofNanos(System.nanoTime() - start));
    }

    @Override
    public void close() {
        monitor.close();
        stopRun();
        load.close();
    }
}
