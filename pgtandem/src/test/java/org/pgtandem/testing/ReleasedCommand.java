package org.pgtandem.testing;

import java.nio.file.Path;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.Subscription;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.Mask;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.Plugins;

/** What {@link ReleasedLibrary} compiles against the released library and runs. It may use only that library's public API. */
public final class ReleasedCommand {
    private ReleasedCommand() {}

    public static void main(String[] arguments) throws InterruptedException {
        String command = arguments[0];
        if (command.equals("stream")) {
            StreamOptions options = StreamOptions.builder()
                    .to(Path.of(arguments[3]))
                    .mask(Mask.parse(arguments[4]).orElseThrow())
                    .once(true)
                    .build();
            join(ChangeStream.from(arguments[2]).named(arguments[1]).start(options, Plugins.named("jsonl")));
            return;
        }
        Subscription subscription = Subscription.between(arguments[2], arguments[3])
                .named(arguments[1])
                .withPgBin(Path.of(arguments[4]));
        switch (command) {
            case "run", "follow" ->
                join(subscription.start(
                        RunOptions.builder().once(command.equals("run")).build()));
            case "pause" -> subscription.pause();
            case "cutover", "cutover-reverse" -> {
                try (Replication unused =
                        subscription.start(RunOptions.builder().build())) {
                    subscription.await(java.time.Duration.ofSeconds(90));
                    subscription.cutover(CutoverOptions.defaults().withReverse(!command.equals("cutover")));
                }
            }
            default -> throw new IllegalArgumentException(command);
        }
    }

    private static void join(Replication replication) throws InterruptedException {
        try (replication) {
            replication.join();
        }
    }
}
