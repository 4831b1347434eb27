package org.pgtandem.sandbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/** A real PgBouncer on 127.0.0.1, in front of all of a server's databases. Its files are in that server's folder. */
public final class Pooler implements AutoCloseable {
    private final int port;
    private final Process process;
    private final ExitHook exitHook;

    private Pooler(int port, Process process) {
        this.port = port;
        this.process = process;
        this.exitHook = ExitHook.register(this::stop);
    }

    /**
     * Starts PgBouncer, and returns once it is listening.
     *
     * @param mode {@code session} or {@code transaction}
     */
    public static Pooler start(Server server, String mode) {
        return start(server, mode, "* = host=" + Ports.LOOPBACK + " port=" + server.port() + " user=postgres");
    }

    /** Starts PgBouncer in transaction mode, for the databases that a file lists. {@code RELOAD} rereads that file. */
    public static Pooler startWithDatabases(Server server, Path file) {
        return start(server, "transaction", "%include " + file);
    }

    private static Pooler start(Server server, String mode, String databases) {
        Path program = SystemProgram.named("pgbouncer");
        int port = Ports.pick();
        Path settings =
                server.writeFile("pgbouncer-" + port + ".ini", """
                [databases]
                %2$s
                [pgbouncer]
                listen_addr = %1$s
                listen_port = %3$d
                unix_socket_dir =
                auth_type = any
                admin_users = postgres
                pool_mode = %4$s
                log_connections = 0
                log_disconnections = 0
                """.formatted(Ports.LOOPBACK, databases, port, mode));
        try {
            Process process = new ProcessBuilder(Account.asServerUser(List.of(program.toString(), settings.toString())))
                    .redirectErrorStream(true)
                    .start();
            Pooler pooler = new Pooler(port, process);
            if (process.inputReader(UTF_8).lines().noneMatch(line -> line.contains("process up"))) {
                pooler.close();
                throw new SandboxException("could not start " + program + " with " + settings);
            }
            return pooler;
        } catch (IOException e) {
            throw new SandboxException("could not run " + program, e);
        }
    }

    public String uri(String database) {
        return "postgresql://postgres@" + Ports.LOOPBACK + ":" + port + "/" + database;
    }

    @Override
    public void close() {
        stop();
        exitHook.cancel();
    }

    /** Kills PgBouncer. Descendants are killed too, because under root PgBouncer is a child of runuser or su. */
    private void stop() {
        process.descendants().forEach(ProcessHandle::destroyForcibly);
        process.destroyForcibly().onExit().join();
    }
}
