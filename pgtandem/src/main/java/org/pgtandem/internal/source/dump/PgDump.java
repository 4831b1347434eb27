package org.pgtandem.internal.source.dump;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.ProgramStallDetector;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs pg_dump on the source, with our own connection's settings. */
public final class PgDump {
    private static final Logger LOG = LoggerFactory.getLogger(PgDump.class);
    private static final int MAX_EXCLUSION_CHARACTERS = 500_000;
    private static final String TARGET_SESSION_ATTRS = "PGTARGETSESSIONATTRS";
    private static final Set<String> SESSION_ATTRS_OF_13 = Set.of("any", "read-write");

    /** A schema name that cannot exist, since no user can create a schema whose name begins with pg_. */
    private static final String ABSENT_SCHEMA = "pg_absent_on_purpose";

    private final PgDumpProgram program;
    private final Endpoint source;

    @SuppressWarnings("ArrayRecordComponent") // Instances are never compared.
    private record Result(int exitCode, byte[] output, String errors) {
        String reason() {
            return errors.isEmpty()
                    ? "pg_dump ended with exit code " + exitCode + "."
                    : errors.substring(0, Math.min(1000, errors.length()));
        }
    }

    private PgDump(PgDumpProgram program, Endpoint source) {
        this.program = program;
        this.source = source;
    }

    /**
     * Chooses a pg_dump. Throws if none is new enough for the source, or for its connection settings.
     *
     * @param source an endpoint that is pinned to one server
     */
    public static PgDump find(@Nullable Path pgBin, Endpoint source, int sourceMajor, int targetMajor) {
        return new PgDump(PgDumpProgram.find(pgBin, sourceMajor, targetMajor, source.libpqFeatures()), source);
    }

    /**
     * Throws if pg_dump cannot log in, as when its TLS library rejects a file that Java accepts. The check reads and
     * locks no table.
     */
    public void requireLogin(String applicationName) {
        // pg_dump looks for the schema right after logging in, and its error contains the schema's name in every
        // language.
        List<String> arguments = List.of("--strict-names", "--schema=" + ABSENT_SCHEMA);
        Result result = run(arguments, applicationName);
        if (!result.errors().contains(ABSENT_SCHEMA)) {
            // The first connection may merely have been cut.
            result = run(arguments, applicationName);
        }
        if (!result.errors().contains(ABSENT_SCHEMA)) {
            throw PgtandemException.refused(
                    "pg_dump cannot connect to the source, though we can",
                    program + " reported: " + result.reason(),
                    "Change the setting that it names, or name the folder of a later pg_dump with --pg-bin.");
        }
    }

    /**
     * Dumps the schema as a snapshot sees it, including the adopted objects of extensions. The skipped tables are
     * neither locked nor read, unless their list is too long for the command line.
     */
    public List<DumpEntry> dump(
            String applicationName, String snapshot, List<TableName> skipped, AdoptedObjects adopted) {
        List<String> arguments = new ArrayList<>(List.of(
                "--format=custom",
                "--encoding=UTF8",
                "--no-publications",
                "--no-subscriptions",
                "--exclude-schema=pgtandem",
                "--snapshot=" + snapshot));
        List<String> exclusions =
                skipped.stream().map(table -> "--exclude-table=" + table.sql()).toList();
        if (exclusions.stream().mapToInt(String::length).sum() < MAX_EXCLUSION_CHARACTERS) {
            arguments.addAll(exclusions);
        }
        List<DumpEntry> ordinary = dump(arguments, applicationName);
        if (adopted.replicated().isEmpty()) {
            return ordinary;
        }
        arguments.add("--binary-upgrade");
        return AdoptedEntries.merge(ordinary, dump(arguments, applicationName), adopted);
    }

    /** Returns the definitions of all objects other than tables, as the open transaction of a connection sees them. */
    public Map<ObjectAddress, String> definitions(String applicationName, PgConnection connection) {
        List<TableName> tables = new Relations(connection)
                .all().stream().filter(Relation::isTable).map(Relation::name).toList();
        List<DumpEntry> entries = dump(
                applicationName, connection.queryString("SELECT pg_export_snapshot()"), tables, AdoptedObjects.NONE);
        Map<Integer, DumpEntry> families = entries.stream()
                .filter(entry -> entry.kind().equals("OPERATOR FAMILY"))
                .collect(Collectors.toMap(DumpEntry::id, entry -> entry));
        return entries.stream()
                .collect(Collectors.toMap(
                        DumpEntry::address,
                        entry -> ownFamilyOf(entry, families) + entry.definition(),
                        (first, second) -> first + second));
    }

    /** The server makes a family for an operator class, under its name. No model has that, but pg_dump's definition needs it. */
    private static String ownFamilyOf(DumpEntry entry, Map<Integer, DumpEntry> families) {
        return entry.dependencies().stream()
                .filter(unused -> entry.kind().equals("OPERATOR CLASS"))
                .flatMap(id -> Stream.ofNullable(families.get(id)))
                .filter(family -> family.displayName().equals(entry.displayName()))
                .map(DumpEntry::definition)
                .collect(Collectors.joining());
    }

    private List<DumpEntry> dump(List<String> arguments, String applicationName) {
        try {
            return entries(run(arguments, applicationName));
        } catch (PgtandemException first) {
            // A lost connection is transient, but pg_dump reports no SQLSTATE, so a second run shows whether the error
            // is permanent. Its result is not used: the first run may have been terminated because it blocked DDL, and
            // then a new snapshot is needed.
            entries(run(arguments, applicationName));
            throw Failures.transientFailure("pg_dump was interrupted");
        }
    }

    @Override
    public String toString() {
        return program.toString();
    }

    private static List<DumpEntry> entries(Result result) {
        if (result.exitCode() != 0) {
            throw PgtandemException.blocked(Problem.of(
                    "could not read the source's schema",
                    result.reason(),
                    "Remove the cause, or leave the object out with --exclude."));
        }
        return new DumpArchive(result.output()).entries();
    }

    private Result run(List<String> arguments, String applicationName) {
        ProgramStallDetector watch = new ProgramStallDetector(source, applicationName);
        ProcessBuilder builder = new ProcessBuilder(program.path().toString(), "--schema-only", "--no-password");
        builder.command().addAll(arguments);
        setVariables(builder.environment(), watch.applicationName());
        try (Scope readers = new Scope()) {
            Process process = builder.start();
            try {
                Future<byte[]> output = readAll(readers, process.getInputStream());
                Future<byte[]> errors = readAll(readers, process.getErrorStream());
                writeInput(process);
                return new Result(
                        watch.awaitExit(process),
                        Waits.result(output),
                        new String(Waits.result(errors), StandardCharsets.UTF_8).strip());
            } finally {
                // On SIGTERM, pg_dump would first try to cancel its statement, and would hang if the server does not
                // answer.
                process.destroyForcibly();
            }
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private void setVariables(Map<String, String> variables, String applicationName) {
        variables.keySet().removeIf(variable -> variable.startsWith("PG"));
        variables.putAll(source.libpqEnvironment());
        variables.put("PGAPPNAME", applicationName);

        // pg_dump writes constants under the database's settings, and we restore them under our own.
        variables.merge(
                "PGOPTIONS",
                "-c standard_conforming_strings=on -c lc_monetary=C -c quote_all_identifiers=off",
                (users, ours) -> users + " " + ours);

        // A libpq before 14 rejects this value. The variable is not needed: we have already chosen the host by it, and
        // no other server has the snapshot.
        if (!SESSION_ATTRS_OF_13.contains(variables.getOrDefault(TARGET_SESSION_ATTRS, "any"))
                && !program.hasLibpq(14)) {
            variables.remove(TARGET_SESSION_ATTRS);
        }
    }

    private void writeInput(Process process) {
        try (OutputStream input = process.getOutputStream()) {
            input.write(source.libpqInput());
        } catch (IOException endedAlready) {
            LOG.debug("pg_dump did not read its input; its own error will say why", endedAlready);
        }
    }

    private static Future<byte[]> readAll(Scope scope, InputStream stream) {
        FutureTask<byte[]> reading = new FutureTask<>(stream::readAllBytes);
        scope.spawn("pg-dump", reading);
        return reading;
    }
}
