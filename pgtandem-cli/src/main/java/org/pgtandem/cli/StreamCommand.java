package org.pgtandem.cli;

import java.util.concurrent.CompletableFuture;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.Plugins;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
        name = "stream",
        description = "Write the existing rows and then the changes, to stdout, a folder or Kafka.",
        footer = {
            "  pgtandem stream --source postgres://old/shop --format text --temporary",
            "  pgtandem stream --format jsonl --to changes --mask customers.email=hash",
            "  pgtandem stream --format debezium --to 'kafka://broker:9092/shop.{schema}.{table}'",
            "  pgtandem stream --format wal2json -o format-version=2 --no-snapshot"
        })
final class StreamCommand extends Subcommand {
    @Mixin
    StreamFlags flags = new StreamFlags();

    @Mixin
    SourceFlags source = new SourceFlags();

    @Mixin
    HttpFlag http = new HttpFlag();

    @Override
    int execute(Invocation invocation) throws InterruptedException {
        CompletableFuture<Replication> started = new CompletableFuture<>();
        // When stdout's reader exits, close the stream. That makes it a normal stop, so no error is stored for
        // `status`.
        StandardOutput stdout = new StandardOutput(() -> started.join().close());
        StreamOptions options = invocation.streamSettings().options(stdout);
        OutputPlugin plugin = invocation
                .streamSettings()
                .wrapForKafka(Plugins.named(
                        invocation.streamSettings().format(),
                        PluginPath.loader(invocation.streamSettings().pluginPath())));
        ChangeStream stream = invocation.stream();
        try (Monitoring monitoring = invocation.monitoring("Stream");
                StopSignal signal = StopSignal.listen(options.source().once(), () -> {});
                Replication replication = signal.start(() -> monitoring.watch(stream.start(options, plugin)))) {
            started.complete(replication);
            replication.join();
        } catch (PgtandemException failure) {
            if (!stdout.hasReaderExited()) {
                throw failure;
            }
        }
        return ExitCode.DONE;
    }
}
