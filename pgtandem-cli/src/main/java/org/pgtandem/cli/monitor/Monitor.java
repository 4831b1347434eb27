package org.pgtandem.cli.monitor;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Instant;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;
import org.pgtandem.Replication;
import org.pgtandem.model.PgtandemException;

/**
 * The HTTP server for {@code --http}, and the threads that collect its data.
 *
 * <p>One thread reads the status from the databases. A second adds to the chart history every second, even while the
 * first is waiting for a database. Requests read only what those two have stored in memory. All these threads are
 * daemons, and {@link #close} does not wait for them, because one may be blocked on a database that does not respond.
 */
public final class Monitor implements AutoCloseable {
    private static final int REQUEST_THREADS = 8;
    private static final long TICK_MILLIS = 1000;
    private static final ThreadFactory DAEMONS = work -> {
        Thread thread = new Thread(work, "pgtandem-monitor");
        thread.setDaemon(true);
        return thread;
    };

    private final HttpServer server;
    private final String host;
    private final Sampler sampler = new Sampler(System::nanoTime);
    private final History history = new History();
    private final ExecutorService collectors = Executors.newFixedThreadPool(2, DAEMONS);
    private final ExecutorService requests = Executors.newFixedThreadPool(REQUEST_THREADS, DAEMONS);

    private Monitor(HttpServer server, String host) {
        this.server = server;
        this.host = host;
    }

    /**
     * Starts the server. The call is refused if the address cannot be bound.
     *
     * @param kind what is monitored: "Subscription" or "Stream"
     */
    public static Monitor open(InetSocketAddress address, String kind, String name) {
        Monitor monitor = new Monitor(listen(address), address.getHostString());
        monitor.start(kind, name);
        return monitor;
    }

    private static HttpServer listen(InetSocketAddress address) {
        // The JDK's server is configured only through system properties. Without these timeouts, in seconds, a stalled
        // client would hold a thread indefinitely.
        System.getProperties().putIfAbsent("sun.net.httpserver.maxReqTime", "10");
        System.getProperties().putIfAbsent("sun.net.httpserver.maxRspTime", "30");
        try {
            InetAddress host = InetAddress.getByName(address.getHostString());
            return HttpServer.create(new InetSocketAddress(host, address.getPort()), 0);
        } catch (IOException failure) {
            throw PgtandemException.refused(
                    "could not listen on " + address.getHostString() + ":" + address.getPort() + " for --http",
                    failure.getMessage() + ".",
                    "Give --http a free port and an address of this machine, or stop the program that has the port.");
        }
    }

    private void start(String kind, String name) {
        HostCheck hosts = new HostCheck(server.getAddress().getAddress().isLoopbackAddress(), host);
        Routes routes = new Routes(sampler, new Metrics(name, sampler), new View(kind, name, sampler, history));
        server.createContext("/", new RequestHandler(hosts, routes::respond));
        server.setExecutor(requests);
        server.start();
        collectors.execute(sampler::run);
        collectors.execute(this::recordHistory);
    }

    private void recordHistory() {
        try {
            while (true) {
                history.record(Instant.now(), sampler.reading().status(), sampler.activity());
                Thread.sleep(TICK_MILLIS);
            }
        } catch (InterruptedException closed) {
            Thread.currentThread().interrupt();
        }
    }

    /** Shows this run from now on, in place of any earlier one. */
    public void watch(Replication replication) {
        sampler.watch(replication);
    }

    /** Returns the page's URL. If port 0 was requested, the URL has the port that the system chose. */
    public String url() {
        return "http://" + host + ":" + server.getAddress().getPort() + "/";
    }

    @Override
    public void close() {
        collectors.shutdownNow();
        server.stop(0);
        requests.shutdownNow();
    }
}
