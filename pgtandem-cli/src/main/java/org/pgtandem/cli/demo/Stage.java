package org.pgtandem.cli.demo;

import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.pgtandem.Replication;
import org.pgtandem.Subscription;
import org.pgtandem.cli.terminal.Screen;
import org.pgtandem.cli.terminal.Units;
import org.pgtandem.model.RunOptions;

/** What the scenes share: both databases, the load on the source, and the run between them. */
final class Stage implements AutoCloseable {
    private static final Duration PATIENCE = Duration.ofMinutes(2);

    private final Shop source;
    private final Shop target;
    private final Subscription subscription;
    private final Load load;
    private @Nullable Replication replication;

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

    void say(String text) {
        Screen.STDOUT.println("   " + text);
    }

    void startRun() {
        replication = subscription.start(RunOptions.defaults());
    }

    void stopRun() {
        if (replication != null) {
            replication.close();
        }
    }

    /** Does what {@code pgtandem wait} does, and returns how long that took, ready to print. */
    String catchUp() throws InterruptedException {
        long start = System.nanoTime();
        subscription.await(PATIENCE);
        return Units.duration(Duration.ofNanos(System.nanoTime() - start));
    }

    @Override
    public void close() {
        stopRun();
        load.close();
    }
}
