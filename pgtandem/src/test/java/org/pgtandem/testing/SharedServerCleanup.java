package org.pgtandem.testing;

import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.pgtandem.sandbox.Server;

/**
 * Removes the databases and roles that a test class has left on the shared {@link Servers}. Roles belong to a whole
 * server, so otherwise two classes that use the same name would fail whenever they ran in the same JVM. JUnit finds this
 * extension through {@code META-INF/services}.
 */
public final class SharedServerCleanup implements AfterAllCallback {
    @Override
    public void afterAll(ExtensionContext context) {
        if (context.getEnclosingTestClasses().isEmpty()) {
            Servers.started().forEach(SharedServerCleanup::clean);
        }
    }

    private static void clean(Server server) {
        try (OpenConnection admin = new Db(server, "postgres", "postgres").connect()) {
            admin.sql(
                            "SELECT coalesce(string_agg(datname, E'\\n'), '') FROM pg_database WHERE NOT datistemplate AND datname <> 'postgres'")
                    .lines()
                    .forEach(name -> new Db(server, name, "postgres").drop());
            String roles = admin.sql(
                    "SELECT coalesce(string_agg(quote_ident(rolname), ','), '') FROM pg_roles WHERE rolname !~ '^(pg_|postgres$)'");
            if (!roles.isEmpty()) {
                admin.sql("REASSIGN OWNED BY " + roles + " TO postgres; DROP OWNED BY " + roles + " CASCADE; DROP ROLE "
                        + roles);
            }
        }
    }
}
