package org.pgtandem.internal.pg;

import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import org.pgtandem.internal.pg.conninfo.ConnectionKeyword;
import org.pgtandem.internal.pg.conninfo.ConnectionSettings;
import org.pgtandem.internal.pg.conninfo.Host;
import org.postgresql.PGProperty;

/** Translates the settings for one host into the driver's properties. */
final class DriverProperties {
    private static final Map<ConnectionKeyword, PGProperty> SAME_VALUES = Map.of(
            ConnectionKeyword.OPTIONS, PGProperty.OPTIONS,
            ConnectionKeyword.CHANNEL_BINDING, PGProperty.CHANNEL_BINDING,
            ConnectionKeyword.REQUIRE_AUTH, PGProperty.REQUIRE_AUTH,
            ConnectionKeyword.KRBSRVNAME, PGProperty.KERBEROS_SERVER_NAME);

    private final ConnectionSettings settings;
    private final Properties properties = new Properties();

    private DriverProperties(ConnectionSettings settings) {
        this.settings = settings;
    }

    /**
     * Returns the properties for one host. The overrides replace the user's settings, except that their {@code options}
     * are appended to the user's.
     */
    static Properties of(ConnectionSettings settings, Host host, Properties overrides) {
        DriverProperties result = new DriverProperties(settings);
        result.addSession();
        result.addLogin(host);
        result.addTransport(host);
        result.properties.putAll(settings.driverProperties());
        overrides.stringPropertyNames().forEach(name -> result.override(name, overrides.getProperty(name)));
        // With a login time-out the driver would connect on another thread, where ConnectionAttempt's thread-local is
        // not set.
        result.set(PGProperty.LOGIN_TIMEOUT, "0");
        return result.properties;
    }

    private void addSession() {
        SAME_VALUES.forEach((keyword, property) -> settings.get(keyword).ifPresent(value -> set(property, value)));
        settings.get(ConnectionKeyword.APPLICATION_NAME)
                .or(() -> settings.get(ConnectionKeyword.FALLBACK_APPLICATION_NAME))
                .ifPresent(name -> set(PGProperty.APPLICATION_NAME, name));
    }

    private void addLogin(Host host) {
        set(PGProperty.PG_DBNAME, settings.database());
        set(PGProperty.USER, settings.user());
        Optional<String> password = settings.password(host);
        // Without this property the driver would search for a password file by rules of its own.
        set(PGProperty.PASSWORD, password.orElse(""));
        if (password.isEmpty()) {
            set(PGProperty.AUTHENTICATION_PLUGIN_CLASS_NAME, MissingPassword.class.getName());
        }
    }

    private void addTransport(Host host) {
        set(PGProperty.PG_HOST, host.effectiveName());
        set(PGProperty.PG_PORT, host.port());
        set(PGProperty.SOCKET_FACTORY, DialingSocketFactory.class.getName());
        set(PGProperty.CONNECT_TIMEOUT, settings.connectTimeoutSeconds());
        set(PGProperty.TCP_KEEP_ALIVE, settings.integer(ConnectionKeyword.KEEPALIVES, 1) != 0);
        set(PGProperty.GSS_ENC_MODE, "disable");
        set(PGProperty.SSL_MODE, host.isUnixSocket() ? "disable" : settings.sslMode());
        set(PGProperty.SSL_FACTORY, TlsSocketFactory.class.getName());
        set(PGProperty.SSL_RESPONSE_TIMEOUT, settings.connectTimeoutSeconds() * 1000);
        if (!host.isUnixSocket()) {
            settings.get(ConnectionKeyword.SSLNEGOTIATION).ifPresent(value -> set(PGProperty.SSL_NEGOTIATION, value));
        }
    }

    private void override(String name, String value) {
        boolean joined = name.equals(PGProperty.OPTIONS.getName()) && properties.containsKey(name);
        properties.setProperty(name, joined ? properties.getProperty(name) + " " + value : value);
    }

    private void set(PGProperty property, Object value) {
        property.set(properties, value.toString());
    }
}
