package org.pgtandem.internal.pg.conninfo;

import java.util.EnumMap;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.tls.TlsFiles;
import org.postgresql.PGProperty;

/** Translates a JDBC URL into libpq's options, so that pg_dump can use it too. */
final class JdbcUrl {
    static final String PREFIX = "jdbc:postgresql:";

    private static final Map<String, ConnectionKeyword> RENAMED = Map.of(
            "ApplicationName", ConnectionKeyword.APPLICATION_NAME,
            "connectTimeout", ConnectionKeyword.CONNECT_TIMEOUT,
            "channelBinding", ConnectionKeyword.CHANNEL_BINDING,
            "requireAuth", ConnectionKeyword.REQUIRE_AUTH,
            "sslNegotiation", ConnectionKeyword.SSLNEGOTIATION,
            "kerberosServerName", ConnectionKeyword.KRBSRVNAME,
            "PGHOST", ConnectionKeyword.HOST,
            "PGPORT", ConnectionKeyword.PORT,
            "PGDBNAME", ConnectionKeyword.DBNAME);

    /**
     * The driver's parameters that are passed on, because they only concern how the server is reached. An application's
     * URL may have others that are meant for its own statements. Those could make our statements time out, continue
     * after an error or send NULL for their values.
     */
    private static final Set<PGProperty> PASSED_ON = EnumSet.of(
            PGProperty.GSS_LIB,
            PGProperty.GSS_USE_DEFAULT_CREDS,
            PGProperty.JAAS_APPLICATION_NAME,
            PGProperty.JAAS_LOGIN,
            PGProperty.MAX_SEND_BUFFER_SIZE,
            PGProperty.PROTOCOL_VERSION,
            PGProperty.RECEIVE_BUFFER_SIZE,
            PGProperty.SCRAM_MAX_ITERATIONS,
            PGProperty.SEND_BUFFER_SIZE,
            PGProperty.SSL_RESPONSE_TIMEOUT,
            PGProperty.SSPI_SERVICE_CLASS,
            PGProperty.TCP_NO_DELAY,
            PGProperty.USE_SPNEGO);

    private final Map<ConnectionKeyword, String> values = new EnumMap<>(ConnectionKeyword.class);
    private final Map<String, String> driverProperties = new HashMap<>();
    private boolean ssl;
    private boolean nonValidating;

    private JdbcUrl() {}

    static ConnectionString parse(String text) {
        JdbcUrl url = new JdbcUrl();
        int query = text.contains("?") ? text.indexOf('?') : text.length();
        url.readLocation(text.substring(PREFIX.length(), query));
        ConnectionUri.parameters(text.substring(query)).forEach(url::readParameter);
        url.addDriverDefaults();
        return new ConnectionString(url.values, url.driverProperties);
    }

    private void readLocation(String text) {
        String location = text.startsWith("//") ? text.substring(2) : text.startsWith("/") ? text : "/" + text;
        // The driver decodes the database name as a form field, where "+" is a space.
        int path = location.contains("/") ? location.indexOf('/') : location.length();
        values.putAll(ConnectionUri.location(
                location.substring(0, path) + location.substring(path).replace('+', ' ')));
    }

    private void readParameter(ConnectionUri.Parameter parameter) {
        String name = parameter.name();
        String value = ConnectionUri.decode(parameter.value().replace('+', ' '));
        switch (name) {
            case "ssl" -> ssl = value.isEmpty() || isTrue(name, value);
            case "tcpKeepAlive" -> values.put(ConnectionKeyword.KEEPALIVES, isTrue(name, value) ? "1" : "0");
            case "loadBalanceHosts" ->
                values.put(ConnectionKeyword.LOAD_BALANCE_HOSTS, isTrue(name, value) ? "random" : "disable");
            case "loginTimeout" -> values.putIfAbsent(ConnectionKeyword.CONNECT_TIMEOUT, value);
            case "gssEncMode" -> values.put(ConnectionKeyword.GSSENCMODE, value.equals("allow") ? "prefer" : value);
            case "targetServerType" -> values.put(ConnectionKeyword.TARGET_SESSION_ATTRS, sessionKind(value));
            case "sslfactory" -> readSslFactory(value);
            case "socketFactory",
                    "sslhostnameverifier",
                    "sslpasswordcallback",
                    "authenticationPluginClassName",
                    "localSocketAddress" -> throw unsupported(name);
            default -> readPlainParameter(parameter, value);
        }
    }

    private void readPlainParameter(ConnectionUri.Parameter parameter, String value) {
        String name = parameter.name();
        Optional<ConnectionKeyword> keyword =
                Optional.ofNullable(RENAMED.get(name)).or(() -> ConnectionKeyword.named(name));
        if (keyword.isPresent()) {
            values.put(keyword.get(), value);
        } else if (PGProperty.forName(name) == null) {
            throw ConnectionKeyword.unknown(name, parameter.mayBePassword());
        } else if (PASSED_ON.contains(PGProperty.forName(name))) {
            driverProperties.put(name, value);
        }
    }

    private void readSslFactory(String className) {
        switch (className) {
            case "org.postgresql.ssl.LibPQFactory" -> {}
            case "org.postgresql.ssl.NonValidatingFactory" -> nonValidating = true;
            case "org.postgresql.ssl.DefaultJavaSSLFactory" ->
                values.put(ConnectionKeyword.SSLROOTCERT, TlsFiles.SYSTEM_ROOTS);
            default -> throw unsupported("sslfactory");
        }
    }

    /**
     * Adds the driver's defaults. A JDBC URL without a host or port means localhost:5432, whatever PGHOST and PGPORT
     * are.
     */
    private void addDriverDefaults() {
        if (ssl) {
            values.putIfAbsent(ConnectionKeyword.SSLMODE, nonValidating ? "require" : "verify-full");
        }
        if (!values.containsKey(ConnectionKeyword.SERVICE)) {
            values.putIfAbsent(ConnectionKeyword.HOST, "localhost");
            values.putIfAbsent(ConnectionKeyword.HOSTADDR, "");
            values.putIfAbsent(ConnectionKeyword.PORT, "");
        }
    }

    private static String sessionKind(String targetServerType) {
        return switch (targetServerType) {
            case "any" -> "any";
            case "primary", "master", "preferPrimary" -> "read-write";
            case "secondary", "slave" -> "read-only";
            case "preferSecondary", "preferSlave" -> "prefer-standby";
            default ->
                throw new InvalidSettingException(
                        "the value of targetServerType is not valid",
                        "Use one of: any, primary, secondary, preferPrimary, preferSecondary.");
        };
    }

    private static boolean isTrue(String name, String value) {
        if (!value.equalsIgnoreCase("true") && !value.equalsIgnoreCase("false")) {
            throw new InvalidSettingException("the value of %s is not valid".formatted(name), "Use true or false.");
        }
        return value.equalsIgnoreCase("true");
    }

    private static InvalidSettingException unsupported(String name) {
        return new InvalidSettingException(
                "the JDBC parameter %s is not supported, because pg_dump could not follow it".formatted(name),
                "Remove it. Set up TLS with sslmode, sslrootcert, sslcert and sslkey.");
    }
}
