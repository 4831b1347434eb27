package org.pgtandem.testing;

import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicInteger;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.subscription.SubscriptionRunner;
import org.pgtandem.internal.subscription.command.SubscriptionDrop;
import org.pgtandem.internal.subscription.cutover.Cutover;
import org.pgtandem.internal.subscription.verify.Verification;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.VerifyOptions;

/** A JVM that dies at a fault point, with no chance to clean up. */
public final class CrashingCommand {
    static final int CRASH_EXIT_CODE = 77;

    private CrashingCommand() {}

    /** Arguments: the command, the source, the target, pg_dump's folder, the fault point, and which arrival is fatal. */
    public static void main(String[] arguments) throws InterruptedException {
        AtomicInteger arrivals = new AtomicInteger();
        CommandContext context = Pair.context(arguments[1], arguments[2], Path.of(arguments[3]), point -> {
            if (point.name().equals(arguments[4]) && arrivals.incrementAndGet() == Integer.parseInt(arguments[5])) {
                Runtime.getRuntime().halt(CRASH_EXIT_CODE);
            }
        });
        if (arguments[0].equals("verify")) {
            try (Scope scope = new Scope()) {
                new Verification(context, VerifyOptions.defaults(), scope).run();
            }
            return;
        }
        if (arguments[0].equals("drop")) {
            try (Scope scope = new Scope()) {
                SubscriptionDrop.drop(context, scope, false);
            }
            return;
        }
        if (arguments[0].equals("cutover")) {
            try (Scope scope = new Scope()) {
                new Cutover(context, CutoverOptions.defaults().withReverse(true), scope).perform();
            }
            return;
        }
        try (SubscriptionRunner runner =
                new SubscriptionRunner(context, RunOptions.builder().jobs(2).build())) {
            runner.start();
            runner.join();
        }
    }
}
