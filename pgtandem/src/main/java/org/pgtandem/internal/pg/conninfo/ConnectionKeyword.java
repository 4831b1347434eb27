package org.pgtandem.internal.pg.conninfo;

import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** libpq's connection options, each with its environment variable and, where it has a fixed set, its values. */
public enum ConnectionKeyword {
    HOST("PGHOST"),
    HOSTADDR("PGHOSTADDR"),
    PORT("PGPORT"),
    DBNAME("PGDATABASE"),
    USER("PGUSER"),
    PASSWORD("PGPASSWORD"),
    PASSFILE("PGPASSFILE"),
    SERVICE("PGSERVICE"),
    OPTIONS("PGOPTIONS"),
    APPLICATION_NAME("PGAPPNAME"),
    FALLBACK_APPLICATION_NAME(null),
    CLIENT_ENCODING("PGCLIENTENCODING"),
    REPLICATION(null),
    CONNECT_TIMEOUT("PGCONNECT_TIMEOUT"),
    KEEPALIVES(null),
    KEEPALIVES_IDLE(null),
    KEEPALIVES_INTERVAL(null),
    KEEPALIVES_COUNT(null),
    TCP_USER_TIMEOUT(null),
    /** pgtandem's own option, which libpq does not have. */
    SILENCE_TIMEOUT(null),
    TARGET_SESSION_ATTRS(
            "PGTARGETSESSIONATTRS", "any", "read-write", "read-only", "primary", "standby", "prefer-standby"),
    LOAD_BALANCE_HOSTS("PGLOADBALANCEHOSTS", "disable", "random"),
    MIN_PROTOCOL_VERSION("PGMINPROTOCOLVERSION", "3.0", "3.2", "latest"),
    MAX_PROTOCOL_VERSION("PGMAXPROTOCOLVERSION", "3.0", "3.2", "latest"),
    REQUIRE_AUTH("PGREQUIREAUTH"),
    REQUIREPEER("PGREQUIREPEER"),
    CHANNEL_BINDING("PGCHANNELBINDING", "disable", "prefer", "require"),
    SSLMODE("PGSSLMODE", "disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
    REQUIRESSL("PGREQUIRESSL", "0", "1"),
    SSLNEGOTIATION("PGSSLNEGOTIATION", "postgres", "direct"),
    SSLCOMPRESSION("PGSSLCOMPRESSION"),
    SSLCERT("PGSSLCERT"),
    SSLKEY("PGSSLKEY"),
    SSLPASSWORD(null),
    SSLCERTMODE("PGSSLCERTMODE", "disable", "allow", "require"),
    SSLROOTCERT("PGSSLROOTCERT"),
    SSLCRL("PGSSLCRL"),
    SSLCRLDIR("PGSSLCRLDIR"),
    SSLSNI("PGSSLSNI", "0", "1"),
    SSLKEYLOGFILE(null),
    SSL_MIN_PROTOCOL_VERSION("PGSSLMINPROTOCOLVERSION", "TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"),
    SSL_MAX_PROTOCOL_VERSION("PGSSLMAXPROTOCOLVERSION", "TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"),
    GSSENCMODE("PGGSSENCMODE", "disable", "prefer", "require"),
    KRBSRVNAME("PGKRBSRVNAME"),
    GSSLIB("PGGSSLIB"),
    GSSDELEGATION("PGGSSDELEGATION"),
    SCRAM_CLIENT_KEY(null),
    SCRAM_SERVER_KEY(null),
    OAUTH_ISSUER(null),
    OAUTH_CLIENT_ID(null),
    OAUTH_CLIENT_SECRET(null),
    OAUTH_SCOPE(null);

    private final @Nullable String variable;

    @SuppressWarnings("ImmutableEnumChecker") // List.of is immutable
    private final List<String> choices;

    ConnectionKeyword(@Nullable String variable, String... choices) {
        this.variable = variable;
        this.choices = List.of(choices);
    }

    static Optional<ConnectionKeyword> named(String name) {
        return Arrays.stream(values())
                .filter(keyword -> keyword.toString().equals(name))
                .findFirst();
    }

    /**
     * Returns the error for a name that is not an option.
     *
     * @param mayBePassword whether the name could be the tail of an unquoted password, and so must not be shown
     */
    static InvalidSettingException unknown(String name, boolean mayBePassword) {
        if (mayBePassword || !name.matches("[A-Za-z_][A-Za-z_.-]{0,39}")) {
            return new InvalidSettingException(
                    "an option is unknown (not shown, as it may be part of a password)",
                    "Check the options' spelling. Put a password in single quotes, or percent-encode it in a URI.");
        }
        return new InvalidSettingException(
                "the option \"%s\" is unknown".formatted(name),
                "Check its spelling and case. Common options are host, port, dbname, user, password and sslmode.");
    }

    Optional<String> variable() {
        return Optional.ofNullable(variable);
    }

    /** Returns the allowed values, or an empty list if any value is allowed. */
    public List<String> choices() {
        return choices;
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
