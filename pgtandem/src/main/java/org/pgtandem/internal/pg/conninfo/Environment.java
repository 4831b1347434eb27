package org.pgtandem.internal.pg.conninfo;

import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;

/** The environment variables from which a connection's defaults are taken. An empty variable counts as unset. */
public final class Environment {
    private final Map<String, String> variables;

    public Environment(Map<String, String> variables) {
        this.variables = Map.copyOf(variables);
    }

    public Optional<String> get(String name) {
        return Optional.ofNullable(variables.get(name)).filter(value -> !value.isEmpty());
    }

    Path inHome(String relativePath) {
        return Path.of(get("HOME").orElseGet(() -> System.getProperty("user.home")), relativePath);
    }
}
