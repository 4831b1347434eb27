package org.pgtandem.internal.pg.conninfo;

import java.nio.file.Path;
import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.tls.TlsFiles;

/**
 * One connection's options, merged in libpq's order of precedence: the connection string, its service, the environment,
 * and then the defaults.
 */
public final class ConnectionSettings {
    private static final int DEFAULT_CONNECT_TIMEOUT_SECONDS = 10;
    private static final int DEFAULT_SILENCE_TIMEOUT_SECONDS = 60;
    private static final int LONGEST_TIMEOUT_SECONDS = Integer.MAX_VALUE / 1000;
    private static final Pattern EMBEDDED_PASSWORD = Pattern.compile("(?is)password\\s*=|://.*@");

    private final Map<ConnectionKeyword, String> values = new EnumMap<>(ConnectionKeyword.class);
    private final Map<String, String> driverProperties;
    private final Environment environment;
    private final @Nullable SuppliedPassword suppliedPassword;

    public ConnectionSettings(ConnectionString given, Environment environment) {
        this.environment = environment;
        this.suppliedPassword = null;
        this.driverProperties = Map.copyOf(given.driverProperties());
        addMissing(given.values());
        Map<ConnectionKeyword, String> variables = variablesOf(environment);
        String service =
                values.getOrDefault(ConnectionKeyword.SERVICE, variables.getOrDefault(ConnectionKeyword.SERVICE, ""));
        if (!service.isEmpty()) {
            addMissing(ServiceFile.lookUp(service, environment));
        }
        addMissing(variables);
    }

    /** Copies the options, with a supplied password that takes precedence over any other. */
    public ConnectionSettings(ConnectionSettings others, SuppliedPassword password) {
        this.environment = others.environment;
        this.driverProperties = others.driverProperties;
        this.suppliedPassword = password;
        values.putAll(others.values);
    }

    private static Map<ConnectionKeyword, String> variablesOf(Environment environment) {
        Map<ConnectionKeyword, String> variables = new EnumMap<>(ConnectionKeyword.class);
        for (ConnectionKeyword keyword : ConnectionKeyword.values()) {
            keyword.variable().flatMap(environment::get).ifPresent(value -> variables.put(keyword, value));
        }
        return variables;
    }

    private void addMissing(Map<ConnectionKeyword, String> layer) {
        layer.forEach((keyword, value) -> values.computeIfAbsent(keyword, absent -> checked(keyword, value)));
        if ("1".equals(values.remove(ConnectionKeyword.REQUIRESSL))) {
            values.putIfAbsent(ConnectionKeyword.SSLMODE, "require");
        }
    }

    private static String checked(ConnectionKeyword keyword, String value) {
        if (value.indexOf('\0') >= 0) {
            throw new InvalidSettingException("the value of %s holds a zero byte".formatted(keyword), "Remove it.");
        }
        boolean freeText = keyword == ConnectionKeyword.PASSWORD
                || keyword == ConnectionKeyword.SSLPASSWORD
                || keyword == ConnectionKeyword.OPTIONS;
        // Refuse a value that contains a password: "user= password=x" sets the user to "password=x", which messages
        // would then show.
        if (!freeText && EMBEDDED_PASSWORD.matcher(value).find()) {
            throw new InvalidSettingException(
                    "the value of %s seems to hold other settings".formatted(keyword),
                    "Separate options with spaces, or with & in a URI, and write an empty value as ''.");
        }
        return keyword.choices().isEmpty() ? value : choice(keyword, value);
    }

    private static String choice(ConnectionKeyword keyword, String value) {
        String origin = keyword.variable().map(name -> " (or " + name + ")").orElse("");
        return keyword.choices().stream()
                .filter(value::equalsIgnoreCase)
                .findFirst()
                .orElseThrow(() -> new InvalidSettingException(
                        "the value of %s%s is not valid".formatted(keyword, origin),
                        "Use one of: %s.".formatted(String.join(", ", keyword.choices()))));
    }

    /** Returns an option's value. An empty value overrides those of lower precedence, and then counts as unset. */
    public Optional<String> get(ConnectionKeyword keyword) {
        return Optional.ofNullable(values.get(keyword)).filter(value -> !value.isEmpty());
    }

    public boolean is(ConnectionKeyword keyword, String value) {
        return value.equals(values.get(keyword));
    }

    public int integer(ConnectionKeyword keyword, int whenUnset) {
        try {
            return get(keyword).map(text -> Integer.parseInt(text.strip())).orElse(whenUnset);
        } catch (NumberFormatException e) {
            throw new InvalidSettingException(
                    "the value of %s is not a whole number".formatted(keyword), "Give it without a unit.");
        }
    }

    public Path path(ConnectionKeyword keyword, String defaultInHome) {
        return get(keyword)
                .map(Path::of)
                .orElseGet(() -> environment.inHome(defaultInHome))
                .toAbsolutePath();
    }

    public String user() {
        return get(ConnectionKeyword.USER).orElseGet(() -> System.getProperty("user.name"));
    }

    public String database() {
        return get(ConnectionKeyword.DBNAME).orElseGet(this::user);
    }

    public PasswordFile passwordFile() {
        return new PasswordFile(path(ConnectionKeyword.PASSFILE, ".pgpass"));
    }

    public Optional<SuppliedPassword> suppliedPassword() {
        return Optional.ofNullable(suppliedPassword);
    }

    public Optional<String> password(Host host) {
        return suppliedPassword()
                .map(SuppliedPassword::get)
                .or(() -> get(ConnectionKeyword.PASSWORD))
                .or(() -> passwordFile().lookUp(host, database(), user()));
    }

    public String sslMode() {
        return get(ConnectionKeyword.SSLMODE)
                .orElse(is(ConnectionKeyword.SSLROOTCERT, TlsFiles.SYSTEM_ROOTS) ? "verify-full" : "prefer");
    }

    boolean requiresTls() {
        return sslMode().equals("require") || verifiesServer();
    }

    public boolean verifiesServer() {
        return sslMode().startsWith("verify-");
    }

    /** Returns {@code connect_timeout}, where 0 means no limit. */
    public int connectTimeoutSeconds() {
        int seconds = integer(ConnectionKeyword.CONNECT_TIMEOUT, DEFAULT_CONNECT_TIMEOUT_SECONDS);
        return Math.min(Math.max(seconds, 0), LONGEST_TIMEOUT_SECONDS);
    }

    public int silenceTimeoutSeconds() {
        int seconds = integer(ConnectionKeyword.SILENCE_TIMEOUT, DEFAULT_SILENCE_TIMEOUT_SECONDS);
        if (seconds < 1 || seconds > LONGEST_TIMEOUT_SECONDS) {
            throw new InvalidSettingException(
                    "the value of silence_timeout is out of range",
                    "Give from 1 to %d seconds.".formatted(LONGEST_TIMEOUT_SECONDS));
        }
        return seconds;
    }

    public Map<String, String> driverProperties() {
        return driverProperties;
    }

    public Environment environment() {
        return environment;
    }
}
