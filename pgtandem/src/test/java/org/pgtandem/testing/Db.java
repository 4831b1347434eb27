package org.pgtandem.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.pgtandem.sandbox.Server;

/** A database, reached without any of the code under test. */
public record Db(Server server, String name, String user) {
    /** How long a script, a dump or a statement may take. */
    static final Duration TIME_LIMIT = Duration.ofMinutes(5);

    private static final AtomicInteger CREATED = new AtomicInteger();
    private static final String OUTPUT_SETTINGS =
            "SET timezone = 'UTC'; SET datestyle = iso; SET intervalstyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex; SET search_path = pg_catalog;";
    private static final String FROM_USER_RELATIONS =
            " FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname !~ '^(pg_|information_schema$|pgtandem$)' AND ";
    private static final String ROW_QUERIES =
            "SELECT format('SELECT %L, count(*), sum(hashtextextended(ROW(r.*)::text COLLATE \"C\", 0)) FROM ONLY %s r', c.oid::regclass, c.oid::regclass)"
                    + FROM_USER_RELATIONS + "(relkind = 'r' OR relkind = 'm' AND relispopulated)";
    private static final String SEQUENCE_QUERIES =
            "SELECT format('SELECT %L, last_value, is_called FROM %s', c.oid::regclass, c.oid::regclass)"
                    + FROM_USER_RELATIONS + "relkind = 'S'";

    public static Db create(Server server, String options) {
        String name = "db" + CREATED.incrementAndGet();
        try (OpenConnection admin = connectAsAdmin(server)) {
            admin.sql("CREATE DATABASE " + name + " TEMPLATE template0 " + options);
        }
        return new Db(server, name, "postgres");
    }

    public Db as(String role) {
        return new Db(server, name, role);
    }

    public String uri() {
        return "postgresql://" + user + "@127.0.0.1:" + server.port() + "/" + name;
    }

    /** Runs a script through psql, so each statement commits by itself, and returns what it printed. */
    public String sql(String script) {
        return sqlThrough(uri(), script);
    }

    public String sqlThrough(String uri, String script) {
        return run(script, "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", uri + "?client_encoding=utf8")
                .strip();
    }

    public OpenConnection connect() {
        return new OpenConnection(this);
    }

    /** For each table and populated materialized view, its name, its row count and a hash of its rows' bytes. */
    public List<String> rows() {
        return resultsOf(ROW_QUERIES);
    }

    public List<String> sequences() {
        return resultsOf(SEQUENCE_QUERIES);
    }

    /** Both {@link #rows} and {@link #sequences}, from one connection. */
    List<String> rowsAndSequences() {
        return resultsOf(ROW_QUERIES + " UNION ALL " + SEQUENCE_QUERIES);
    }

    /** Runs the queries that a query returns, and sorts their rows. */
    private List<String> resultsOf(String queries) {
        try (OpenConnection connection = connect()) {
            connection.sql(OUTPUT_SETTINGS);
            return connection.rows(queries).stream()
                    .flatMap(query -> connection.rows(query).stream())
                    .sorted()
                    .toList();
        }
    }

    /** The schema as a script, without the lines that differ between runs or that an older server refuses. */
    public String dump() {
        return dump("--schema-only");
    }

    public String dumpWithRows() {
        return dump("--format=plain");
    }

    public String dump(String option) {
        return run("", "pg_dump", option, "--encoding=utf8", uri())
                .replaceAll("(?m)^(--|\\\\(un)?restrict|SET transaction_timeout).*\\n", "")
                .replaceAll("(?m)^ALTER .* SET \\(pg_attver=\\d+\\);\\n|pg_attver=\\d+, |, pg_attver=\\d+", "");
    }

    /** The names of all that pgtandem can leave behind. */
    public String leftovers() {
        return sql("""
                SELECT slot_name FROM pg_replication_slots WHERE database = current_database();
                SELECT pubname FROM pg_publication;
                SELECT evtname FROM pg_event_trigger WHERE evtname LIKE 'pgtandem%'; SELECT nspname FROM pg_namespace WHERE nspname = 'pgtandem';
                SELECT relname FROM pg_class WHERE relreplident = 'f';
                """);
    }

    public void drop() {
        eventually(() -> {
            try (OpenConnection admin = connectAsAdmin(server)) {
                assertThat(admin.sql(
                                "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE active AND database = '"
                                        + name + "'"))
                        .isEmpty();
                admin.sql("DROP DATABASE IF EXISTS \"" + name + "\" WITH (FORCE)");
            }
        });
    }

    /** Connects through JDBC, since every test needs this and a connection is cheaper than a psql. */
    private static OpenConnection connectAsAdmin(Server server) {
        return new Db(server, "postgres", "postgres").connect();
    }

    private static String run(String input, String program, String... arguments) {
        List<String> command =
                new ArrayList<>(List.of(Servers.programs().resolve(program).toString()));
        command.addAll(List.of(arguments));
        try {
            Path script = Files.writeString(Files.createTempFile("pgtandem-test", ".sql"), input);
            Path errors = Files.createTempFile("pgtandem-test", ".log");
            try {
                Process process = new ProcessBuilder(command)
                        .redirectInput(script.toFile())
                        .redirectError(errors.toFile())
                        .start();
                CompletableFuture<Process> exit = process.onExit().orTimeout(TIME_LIMIT.toSeconds(), TimeUnit.SECONDS);
                CompletableFuture<Boolean> timedOut = exit.handle((ended, late) -> {
                    if (late != null) {
                        // Unlike Process.destroyForcibly, this leaves open the stream that is being read.
                        process.toHandle().destroyForcibly();
                    }
                    return late != null;
                });
                String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
                assertThat(timedOut.join())
                        .withFailMessage("%s took more than %s for: %s", program, TIME_LIMIT, input)
                        .isFalse();
                String error = new String(Files.readAllBytes(errors), StandardCharsets.UTF_8);
                if (process.exitValue() != 0) {
                    InvalidSql.throwIfReportedBy(error);
                }
                assertThat(process.exitValue()).as("%s: %s", program, error).isZero();
                return output;
            } finally {
                Files.delete(script);
                Files.delete(errors);
            }
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
