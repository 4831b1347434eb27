package org.pgtandem.generator;

import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.subscription.SubscriptionRunner;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.Pair;

/** A run that a script has started, in this JVM or in one of its own. */
interface Run {
    /** The exclusion is a pattern, or empty. */
    record Arguments(String source, String target, String programs, int jobs, int applyJobs, String exclude) {
        static Arguments of(String[] words) {
            return new Arguments(
                    words[0], words[1], words[2], Integer.parseInt(words[3]), Integer.parseInt(words[4]), words[5]);
        }

        String[] words() {
            return new String[] {source, target, programs, String.valueOf(jobs), String.valueOf(applyJobs), exclude};
        }

        SubscriptionRunner runner(Consumer<FaultPoint> faults) {
            RunOptions.Builder options = RunOptions.builder().jobs(jobs).applyJobs(applyJobs);
            if (!exclude.isEmpty()) {
                options.exclude(exclude);
            }
            return new SubscriptionRunner(Pair.context(source, target, Path.of(programs), faults), options.build());
        }
    }

    /** Why it has ended by itself, if it has. */
    Optional<String> endReason();

    void kill();

    static Run inThisJvm(Arguments arguments, Breakpoint breakpoint) {
        SubscriptionRunner runner = arguments.runner(point -> Waits.result(breakpoint.arriveAt(point)));
        CompletableFuture<String> end = new CompletableFuture<>();
        runner.start();
        new Thread(() -> {
                    try {
                        runner.join();
                        end.complete("it returned");
                    } catch (InterruptedException | RuntimeException failure) {
                        end.complete(failure.toString());
                    }
                })
                .start();
        return new Run() {
            @Override
            public Optional<String> endReason() {
                return Optional.ofNullable(end.getNow(null));
            }

            @Override
            public void kill() {
                runner.close();
            }
        };
    }
}
