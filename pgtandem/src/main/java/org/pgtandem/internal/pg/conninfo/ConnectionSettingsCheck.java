package org.pgtandem.internal.pg.conninfo;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.TlsSocketFactory;
import org.pgtandem.internal.pg.tls.TlsFiles;

/**
 * Refuses settings that contradict each other or require protection that we cannot give, and warns about settings that
 * are ignored.
 */
public final class ConnectionSettingsCheck {
    private static final List<String> AUTHENTICATION_METHODS =
            List.of("password", "md5", "gss", "sspi", "scram-sha-256", "none");
    private static final List<ConnectionKeyword> NUMBERS = List.of(
            ConnectionKeyword.CONNECT_TIMEOUT,
            ConnectionKeyword.KEEPALIVES,
            ConnectionKeyword.KEEPALIVES_IDLE,
            ConnectionKeyword.KEEPALIVES_INTERVAL,
            ConnectionKeyword.KEEPALIVES_COUNT);
    private static final List<ConnectionKeyword> UNSUPPORTED_CREDENTIALS = List.of(
            ConnectionKeyword.SCRAM_CLIENT_KEY,
            ConnectionKeyword.SCRAM_SERVER_KEY,
            ConnectionKeyword.OAUTH_ISSUER,
            ConnectionKeyword.OAUTH_CLIENT_ID,
            ConnectionKeyword.OAUTH_CLIENT_SECRET,
            ConnectionKeyword.OAUTH_SCOPE);
    private static final List<ConnectionKeyword> TLS_FILES =
            List.of(ConnectionKeyword.SSLROOTCERT, ConnectionKeyword.SSLCERT);

    private final ConnectionSettings settings;
    private final List<Host> hosts;

    public ConnectionSettingsCheck(ConnectionSettings settings, List<Host> hosts) {
        this.settings = settings;
        this.hosts = hosts;
    }

    public void refuseUnusable() {
        NUMBERS.forEach(keyword -> settings.integer(keyword, 0));
        settings.silenceTimeoutSeconds();
        refuseUnsupported();
        settings.get(ConnectionKeyword.REQUIRE_AUTH).ifPresent(ConnectionSettingsCheck::checkAuthenticationMethods);
        checkTlsModes();
        if (mayUseTls()) {
            checkTlsFiles();
        }
    }

    private void refuseUnsupported() {
        for (ConnectionKeyword keyword : UNSUPPORTED_CREDENTIALS) {
            refuseIf(
                    settings.get(keyword).isPresent(),
                    keyword + " is not supported",
                    "Use a password or a certificate.");
        }
        refuseIf(
                settings.is(ConnectionKeyword.GSSENCMODE, "require"),
                "gssencmode=require is not supported",
                "Encrypt with sslmode=verify-full instead.");
        refuseIf(
                settings.is(ConnectionKeyword.SSLCERTMODE, "require"),
                "sslcertmode=require is not supported",
                "Remove it. The certificate is sent whenever the server asks for one.");
        refuseIf(
                settings.get(ConnectionKeyword.REQUIREPEER).isPresent()
                        && hosts.stream().anyMatch(Host::isUnixSocket),
                "requirepeer is not supported",
                "Remove it, and keep the socket in a directory that only the server can write to.");
    }

    private static void checkAuthenticationMethods(String list) {
        String sign = list.startsWith("!") ? "!" : "";
        refuseIf(
                !Arrays.stream(list.split(",", -1))
                        .allMatch(method -> method.startsWith(sign)
                                && AUTHENTICATION_METHODS.contains(method.substring(sign.length()))),
                "the value of require_auth is not valid",
                "List some of %s; negate all of them with \"!\" or none."
                        .formatted(String.join(", ", AUTHENTICATION_METHODS)));
    }

    private void checkTlsModes() {
        refuseIf(
                settings.is(ConnectionKeyword.SSLROOTCERT, TlsFiles.SYSTEM_ROOTS)
                        && !settings.sslMode().equals("verify-full"),
                "sslrootcert=system cannot be used with sslmode=" + settings.sslMode(),
                "Use sslmode=verify-full: anyone can get a certificate from a public authority.");
        refuseIf(
                settings.is(ConnectionKeyword.SSLNEGOTIATION, "direct") && !settings.requiresTls(),
                "sslnegotiation=direct cannot be used with sslmode=" + settings.sslMode(),
                "Use sslmode=require, verify-ca or verify-full.");
        refuseIf(
                TlsSocketFactory.protocols(settings).isEmpty(),
                "ssl_max_protocol_version is below ssl_min_protocol_version",
                "Allow TLSv1.2 or TLSv1.3.");
    }

    /**
     * Checks the TLS files in advance if TLS is required or a file is named. Otherwise the default files matter only if
     * the server offers TLS.
     */
    private void checkTlsFiles() {
        refuseIf(
                settings.sslMode().equals("verify-full")
                        && hosts.stream()
                                .anyMatch(host ->
                                        !host.isUnixSocket() && host.name().isEmpty()),
                "sslmode=verify-full has no host name to verify",
                "Set host to the name in the server's certificate.");
        if (settings.requiresTls()
                || TLS_FILES.stream().anyMatch(keyword -> settings.get(keyword).isPresent())) {
            new TlsFiles(settings).check();
        }
    }

    private boolean mayUseTls() {
        return !settings.sslMode().equals("disable") && !hosts.stream().allMatch(Host::isUnixSocket);
    }

    public List<String> warnings() {
        List<String> warnings = new ArrayList<>();
        if (settings.get(ConnectionKeyword.PASSWORD).isEmpty()) {
            settings.passwordFile().whyIgnored().ifPresent(warnings::add);
        }
        Stream.of(ConnectionKeyword.TCP_USER_TIMEOUT, ConnectionKeyword.SSLKEYLOGFILE)
                .filter(keyword -> settings.get(keyword).isPresent())
                .forEach(keyword -> warnings.add(keyword + " is ignored: Java has no such setting"));
        if (mayUseTls()) {
            TLS_FILES.forEach(keyword -> settings.get(keyword)
                    .filter(name -> !name.equals(TlsFiles.SYSTEM_ROOTS) && !Files.exists(Path.of(name)))
                    .ifPresent(name -> warnings.add("%s is ignored: \"%s\" does not exist".formatted(keyword, name))));
        }
        return warnings;
    }

    private static void refuseIf(boolean condition, String problem, String hint) {
        if (condition) {
            throw new InvalidSettingException(problem, hint);
        }
    }
}
