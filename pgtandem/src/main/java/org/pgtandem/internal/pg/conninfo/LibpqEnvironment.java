package org.pgtandem.internal.pg.conninfo;

import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.tls.TlsFiles;

/**
 * Turns the settings into PG* variables for a child process such as pg_dump. Defaults are included, so that the child's
 * libpq applies none of its own.
 */
public final class LibpqEnvironment {
    private static final String SERVICE = "pgtandem";
    private static final List<ConnectionKeyword> AS_GIVEN = List.of(
            ConnectionKeyword.OPTIONS,
            ConnectionKeyword.APPLICATION_NAME,
            ConnectionKeyword.TARGET_SESSION_ATTRS,
            ConnectionKeyword.LOAD_BALANCE_HOSTS,
            ConnectionKeyword.REQUIRE_AUTH,
            ConnectionKeyword.CHANNEL_BINDING,
            ConnectionKeyword.SSLNEGOTIATION,
            ConnectionKeyword.SSLCERTMODE,
            ConnectionKeyword.SSLCRLDIR,
            ConnectionKeyword.SSLSNI,
            ConnectionKeyword.SSL_MIN_PROTOCOL_VERSION,
            ConnectionKeyword.SSL_MAX_PROTOCOL_VERSION,
            ConnectionKeyword.KRBSRVNAME);

    private final ConnectionSettings settings;
    private final List<Host> hosts;
    private final Map<String, String> variables = new HashMap<>();

    private LibpqEnvironment(ConnectionSettings settings, List<Host> hosts) {
        this.settings = settings;
        this.hosts = hosts;
    }

    public static Map<String, String> of(ConnectionSettings settings, List<Host> hosts) {
        LibpqEnvironment result = new LibpqEnvironment(settings, hosts);
        AS_GIVEN.forEach(keyword -> settings.get(keyword).ifPresent(value -> result.put(keyword, value)));
        result.addHosts();
        result.addLogin();
        result.addTls();
        return Map.copyOf(result.variables);
    }

    /**
     * Returns the child's standard input, which is a service file with the sslpassword. libpq has no variable for that
     * option, and the only other way is the command line. Sent through a pipe, the file never reaches a disk, even if
     * we crash.
     */
    public static byte[] input(ConnectionSettings settings) {
        return settings.get(ConnectionKeyword.SSLPASSWORD)
                .map(password -> "[" + SERVICE + "]\nsslpassword=" + oneLine(password) + "\n")
                .orElse("")
                .getBytes(StandardCharsets.UTF_8);
    }

    /**
     * Refuses a password that a service file cannot hold. Such a file has no quoting, and libpq drops the blanks at a
     * line's end.
     */
    private static String oneLine(String password) {
        if (password.contains("\n") || !password.equals(password.stripTrailing())) {
            throw new InvalidSettingException(
                    "pg_dump cannot be given an sslpassword that has a line break, or ends with a blank",
                    "Give the key another passphrase, with: openssl pkey -aes256 -in OLD -out NEW");
        }
        return password;
    }

    private void addHosts() {
        put(ConnectionKeyword.HOST, forEachHost(Host::effectiveName));
        put(ConnectionKeyword.PORT, forEachHost(host -> Integer.toString(host.port())));
        if (hosts.stream().anyMatch(host -> !host.address().isEmpty())) {
            put(ConnectionKeyword.HOSTADDR, forEachHost(Host::address));
        }
        put(ConnectionKeyword.CONNECT_TIMEOUT, settings.connectTimeoutSeconds());
    }

    private void addLogin() {
        put(ConnectionKeyword.DBNAME, settings.database());
        put(ConnectionKeyword.USER, settings.user());
        List<Optional<String>> passwords =
                hosts.stream().map(settings::password).distinct().toList();
        // PGPASSWORD serves all hosts alike; where their passwords differ, the child has to read the file itself.
        if (passwords.size() == 1 && passwords.get(0).isPresent()) {
            put(ConnectionKeyword.PASSWORD, passwords.get(0).get());
        } else {
            put(ConnectionKeyword.PASSFILE, settings.passwordFile().path());
        }
    }

    private void addTls() {
        TlsFiles files = new TlsFiles(settings);
        put(ConnectionKeyword.GSSENCMODE, "disable");
        put(ConnectionKeyword.SSLMODE, settings.sslMode());
        put(ConnectionKeyword.SSLROOTCERT, files.usesSystemRoots() ? TlsFiles.SYSTEM_ROOTS : files.rootFile());
        put(ConnectionKeyword.SSLCERT, files.certificateFile());
        put(ConnectionKeyword.SSLKEY, files.keyFile());
        if (settings.get(ConnectionKeyword.SSLCRL).isPresent()
                || settings.get(ConnectionKeyword.SSLCRLDIR).isEmpty()) {
            put(ConnectionKeyword.SSLCRL, files.revocationFile());
        }
        if (settings.get(ConnectionKeyword.SSLPASSWORD).isPresent()) {
            put(ConnectionKeyword.SERVICE, SERVICE);
            variables.put("PGSERVICEFILE", "/dev/stdin");
        }
    }

    private String forEachHost(Function<Host, String> part) {
        return hosts.stream().map(part).collect(Collectors.joining(","));
    }

    private void put(ConnectionKeyword keyword, Object value) {
        variables.put(keyword.variable().orElseThrow(), value.toString());
    }
}
