package org.pgtandem.connect;

import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;

/** Spells the settings out as PG* variables, defaults included, so that a child's libpq has nothing left to decide. */
final class LibpqEnvironment {
    private static final String SERVICE = "pgtandem";
    private static final List<Keyword> AS_GIVEN = List.of(
            Keyword.OPTIONS,
            Keyword.APPLICATION_NAME,
            Keyword.TARGET_SESSION_ATTRS,
            Keyword.LOAD_BALANCE_HOSTS,
            Keyword.REQUIRE_AUTH,
            Keyword.CHANNEL_BINDING,
            Keyword.SSLNEGOTIATION,
            Keyword.SSLCERTMODE,
            Keyword.SSLCRLDIR,
            Keyword.SSLSNI,
            Keyword.SSL_MIN_PROTOCOL_VERSION,
            Keyword.SSL_MAX_PROTOCOL_VERSION,
            Keyword.KRBSRVNAME);

    private final Settings settings;
    private final List<Host> hosts;
    private final Map<String, String> variables = new HashMap<>();

    private LibpqEnvironment(Settings settings, List<Host> hosts) {
        this.settings = settings;
        this.hosts = hosts;
    }

    static Map<String, String> of(Settings settings, List<Host> hosts) {
        LibpqEnvironment result = new LibpqEnvironment(settings, hosts);
        AS_GIVEN.forEach(keyword -> settings.get(keyword).ifPresent(value -> result.put(keyword, value)));
        result.addHosts();
        result.addLogin();
        result.addTls();
        return Map.copyOf(result.variables);
    }

    /**
     * The child's standard input. libpq has no variable for sslpassword, and short of the command line only a service file
     * can carry it. As a pipe, that file is never on a disk, however we end.
     */
    static byte[] input(Settings settings) {
        return settings.get(Keyword.SSLPASSWORD)
                .map(password -> "[" + SERVICE + "]\nsslpassword=" + oneLine(password) + "\n")
                .orElse("")
                .getBytes(StandardCharsets.UTF_8);
    }

    /** A service file has no quoting, and libpq drops the blanks at a line's end. */
    private static String oneLine(String password) {
        if (password.contains("\n") || !password.equals(password.stripTrailing())) {
            throw new BadSetting(
                    "pg_dump cannot be given an sslpassword that has a line break, or ends with a blank",
                    "Give the key another passphrase, with: openssl pkey -aes256 -in OLD -out NEW");
        }
        return password;
    }

    private void addHosts() {
        put(Keyword.HOST, forEachHost(Host::effectiveName));
        put(Keyword.PORT, forEachHost(host -> Integer.toString(host.port())));
        if (hosts.stream().anyMatch(host -> !host.address().isEmpty())) {
            put(Keyword.HOSTADDR, forEachHost(Host::address));
        }
        put(Keyword.CONNECT_TIMEOUT, settings.connectTimeoutSeconds());
    }

    private void addLogin() {
        put(Keyword.DBNAME, settings.database());
        put(Keyword.USER, settings.user());
        List<Optional<String>> passwords =
                hosts.stream().map(settings::password).distinct().toList();
        // PGPASSWORD serves all hosts alike; where their passwords differ, the child has to read the file itself.
        if (passwords.size() == 1 && passwords.get(0).isPresent()) {
            put(Keyword.PASSWORD, passwords.get(0).get());
        } else {
            put(Keyword.PASSFILE, settings.passwordFile().path());
        }
    }

    private void addTls() {
        TlsFiles files = new TlsFiles(settings);
        put(Keyword.GSSENCMODE, "disable");
        put(Keyword.SSLMODE, settings.sslMode());
        put(Keyword.SSLROOTCERT, files.usesSystemRoots() ? TlsFiles.SYSTEM_ROOTS : files.rootFile());
        put(Keyword.SSLCERT, files.certificateFile());
        put(Keyword.SSLKEY, files.keyFile());
        if (settings.get(Keyword.SSLCRL).isPresent()
                || settings.get(Keyword.SSLCRLDIR).isEmpty()) {
            put(Keyword.SSLCRL, files.revocationFile());
        }
        if (settings.get(Keyword.SSLPASSWORD).isPresent()) {
            put(Keyword.SERVICE, SERVICE);
            variables.put("PGSERVICEFILE", "/dev/stdin");
        }
    }

    private String forEachHost(Function<Host, String> part) {
        return hosts.stream().map(part).collect(Collectors.joining(","));
    }

    private void put(Keyword keyword, Object value) {
        variables.put(keyword.variable().orElseThrow(), value.toString());
    }
}
