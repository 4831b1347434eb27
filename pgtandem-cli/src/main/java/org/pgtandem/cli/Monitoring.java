package org.pgtandem.cli;

import java.net.InetSocketAddress;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.Replication;
import org.pgtandem.cli.monitor.Monitor;
import org.slf4j.LoggerFactory;

/** Holds a command's {@link Monitor}, if {@code --http} is set. Otherwise no class of the monitor package is loaded. */
final class Monitoring implements AutoCloseable {
    private final @Nullable Monitor monitor;

    /** Binds the port, which can fail. Call this before the command changes anything. */
    Monitoring(Optional<InetSocketAddress> address, String kind, String name) {
        monitor = address.isPresent() ? Monitor.open(address.get(), kind, name) : null;
        if (monitor != null) {
            LoggerFactory.getLogger(Monitoring.class).info("serving the status page at {}", monitor.url());
        }
    }

    /** Shows a run on the status page, and returns that run. */
    Replication watch(Replication replication) {
        if (monitor != null) {
            monitor.watch(replication);
        }
        return replication;
    }

    @Override
    public void close() {
        if (monitor != null) {
            monitor.close();
        }
    }
}
