package org.pgtandem.sandbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.URLEncoder;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;

/**
 * A real PostgreSQL server in a temporary folder. It listens on 127.0.0.1, and accepts the user {@code postgres}
 * without a password.
 *
 * <p>{@link #close} or the JVM's exit removes the server, unless {@link #keep} was called. The exit hook is registered
 * before any file exists, and every operation holds this object's monitor until its program has ended. A Ctrl-C during
 * a start therefore waits for that start, and then removes a server whose state is known. Later operations are refused.
 */
public final class Server implements AutoCloseable {
    private static final int MAX_PORT_ATTEMPTS = 5;
    private static final String OUTPUT_PLUGINS = "output_plugin_libraries";
    private static final Map<String, String> DEFAULTS = Map.of(
            "listen_addresses", Ports.LOOPBACK,
            "wal_level", "logical",
            "max_replication_slots", "30",
            "max_wal_senders", "30",
            "max_prepared_transactions", "5",
            "fsync", "off");

    private final Cluster cluster;
    private final ExitHook exitHook;
    private volatile int port;
    private boolean closed;
    private boolean kept;

    /** Work on the server's files. */
    private interface FileWork {
        void on(Cluster cluster) throws IOException;
    }

    private Server(Postgres postgres) {
        // Keep the name short, because the path of the Unix socket in this folder is limited to about 100 bytes.
        String name = "pgtandem-" + Long.toHexString(UUID.randomUUID().getLeastSignificantBits());
        cluster = new Cluster(postgres, Folders.forServers().resolve(name).toAbsolutePath());
        exitHook = ExitHook.register(this::remove);
    }

    /** Creates and starts a server that is ready for logical replication. The given settings override the defaults. */
    public static Server start(Postgres postgres, Map<String, String> settings) {
        return start(postgres, settings, fresh -> {
            fresh.initialize();
            fresh.configure(DEFAULTS);
        });
    }

    /**
     * Creates and starts a physical standby of this server. It inherits this server's settings, and the given ones
     * override them.
     */
    public Server startStandby(Map<String, String> settings) {
        return start(postgres(), settings, fresh -> fresh.initializeAsStandby(uri("postgres")));
    }

    /** Stops this server, and starts a new one that pg_upgrade has made from it. */
    public Server upgradeTo(Postgres newer) {
        stop();
        return start(newer, Map.of(), fresh -> {
            fresh.initialize();
            fresh.configure(DEFAULTS);
            fresh.upgradeFrom(cluster);
        });
    }

    private static Server start(Postgres postgres, Map<String, String> settings, FileWork initialization) {
        Server server = new Server(postgres);
        try {
            server.create(settings, initialization);
            return server;
        } catch (IOException e) {
            server.close();
            throw new SandboxException("could not create a server in " + server.directory(), e);
        } catch (RuntimeException e) {
            server.close();
            throw e;
        }
    }

    private synchronized void create(Map<String, String> settings, FileWork initialization) throws IOException {
        requireOpen();
        initialization.on(cluster);
        cluster.configure(Map.of("unix_socket_directories", "\"" + directory() + "\""));
        cluster.configure(settings);
        String chosenPort = settings.get("port");
        if (chosenPort == null) {
            startOnFreePort();
        } else {
            port = Integer.parseInt(chosenPort);
            cluster.start();
        }
    }

    /**
     * Starts the server on a free port. It retries, because another process can take the port between the check and the
     * start.
     */
    private void startOnFreePort() throws IOException {
        for (int tried = 1; ; tried++) {
            port = Ports.pick();
            cluster.configure(Map.of("port", Integer.toString(port)));
            try {
                cluster.start();
                return;
            } catch (SandboxException e) {
                if (tried == MAX_PORT_ATTEMPTS || Ports.isFree(port)) {
                    throw e;
                }
            }
        }
    }

    public Postgres postgres() {
        return cluster.postgres();
    }

    public int port() {
        return port;
    }

    /** Returns a connection URI, such as {@code postgresql://postgres@127.0.0.1:20123/shop}. */
    public String uri(String database) {
        String path = URLEncoder.encode(database, UTF_8).replace("+", "%20");
        return "postgresql://postgres@" + Ports.LOOPBACK + ":" + port + "/" + path;
    }

    /** Returns the folder that holds the data directory, the log and the Unix socket. */
    public Path directory() {
        return cluster.directory();
    }

    public Path dataDirectory() {
        return cluster.data();
    }

    /** Returns everything that the server has logged, across restarts. */
    public String log() {
        return cluster.log();
    }

    /**
     * Creates or replaces a file in the data directory. Only the server's user can read it, as PostgreSQL requires of a
     * private key.
     */
    public synchronized Path writeFile(String name, String text) {
        requireOpen();
        try {
            return cluster.writeFile(name, text);
        } catch (IOException e) {
            throw new SandboxException("could not write " + name + " in " + dataDirectory(), e);
        }
    }

    /**
     * Lets slots use an installed output plugin. Recent minor releases load only the plugins that their configuration
     * lists.
     */
    public synchronized void allowOutputPlugin(String name) {
        requireOpen();
        Optional<String> listed = cluster.setting(OUTPUT_PLUGINS);
        if (listed.isEmpty()) {
            return;
        }
        try {
            cluster.configure(Map.of(OUTPUT_PLUGINS, listed.get() + ", " + name));
        } catch (IOException e) {
            throw new SandboxException("could not configure the server in " + directory(), e);
        }
        restart();
    }

    /**
     * Compiles glibc locales for this server only, and restarts it. A name such as {@code ja_JP} becomes available as
     * {@code ja_JP.UTF-8}.
     */
    public synchronized void addLocales(List<String> names) {
        requireOpen();
        names.forEach(cluster::compileLocale);
        restart();
    }

    /** Starts a stopped server on the same port, and returns when it accepts connections. */
    public synchronized void start() {
        requireOpen();
        cluster.start();
    }

    /** Performs a fast shutdown, which ends all sessions and writes a checkpoint. */
    public synchronized void stop() {
        requireOpen();
        cluster.stop("fast");
    }

    public synchronized void restart() {
        stop();
        start();
    }

    /** Stops without a checkpoint, and starts again through crash recovery. */
    public synchronized void crash() {
        kill();
        start();
    }

    /** Stops at once, without a checkpoint, and without waiting for standbys or subscribers. */
    public synchronized void kill() {
        requireOpen();
        cluster.stop("immediate");
    }

    /** Makes a standby the primary. */
    public synchronized void promote() {
        requireOpen();
        cluster.promote();
    }

    /** Copies a stopped server's files, slots included, as a snapshot of its file system would. */
    public synchronized void saveFiles() {
        copyFiles(Cluster::saveFiles);
    }

    /** Restores a stopped server's files from the last {@link #saveFiles}. */
    public synchronized void restoreFiles() {
        copyFiles(Cluster::restoreFiles);
    }

    private void copyFiles(FileWork work) {
        requireOpen();
        try {
            work.on(cluster);
        } catch (IOException e) {
            throw new SandboxException("could not copy the files in " + directory(), e);
        }
    }

    /** Leaves the server running: neither {@link #close} nor the JVM's exit will touch it. */
    public synchronized void keep() {
        requireOpen();
        kept = true;
    }

    /** Returns the shell command that stops and removes a kept server. */
    public String removalCommand() {
        return Shell.line(cluster.stopCommand("immediate")) + " && "
                + Shell.line(List.of("rm", "-r", directory().toString()));
    }

    /** Stops the server and deletes its files. Calling this again has no effect. */
    @Override
    public void close() {
        remove();
        exitHook.cancel();
    }

    private synchronized void remove() {
        if (closed || kept) {
            return;
        }
        closed = true;
        try {
            cluster.destroy();
        } catch (IOException e) {
            throw new SandboxException("could not delete " + directory(), e);
        }
    }

    private void requireOpen() {
        if (closed) {
            throw new SandboxException("the server in " + directory() + " was removed");
        }
    }
}
