package org.pgtandem.kafka;

import java.lang.reflect.Proxy;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import org.pgtandem.ChangeStream;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.Plugins;

/** The jsonl format, with something that happens before one of its rows. */
public final class RowHook {
    private RowHook() {}

    static OutputPlugin jsonl(int row, Runnable hook) {
        OutputPlugin format = Plugins.named("jsonl");
        AtomicInteger rows = new AtomicInteger();
        return (OutputPlugin) Proxy.newProxyInstance(
                RowHook.class.getClassLoader(), new Class<?>[] {OutputPlugin.class}, (proxy, method, arguments) -> {
                    if (method.getName().equals("row") && rows.incrementAndGet() == row) {
                        hook.run();
                    }
                    return method.invoke(format, arguments);
                });
    }

    /** Streams, and waits to be killed. Arguments: the source, the address in Kafka, and the row to wait at. */
    public static void main(String[] arguments) throws InterruptedException {
        OutputPlugin format = jsonl(Integer.parseInt(arguments[2]), () -> {
            System.out.println("tripped");
            new Semaphore(0).acquireUninterruptibly();
        });
        ChangeStream.from(arguments[0])
                .start(StreamOptions.defaults(), KafkaOutput.to(arguments[1], Map.of(), format))
                .join();
    }
}
