package org.pgtandem.internal.target.globals;

import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.TestInstance;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Servers;

/** For tests that change roles, which would affect other tests through shared servers. Each begins with no roles. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
public abstract class OwnClusters {
    private final Map<String, Server> servers = new HashMap<>();

    @AfterEach
    void dropRoles() {
        servers.values()
                .forEach(
                        server -> new Db(server, "postgres", "postgres")
                                .sql(
                                        "ALTER ROLE ALL RESET ALL; ALTER ROLE postgres RESET ALL; SELECT format('DROP OWNED BY %1$I; DROP ROLE %1$I', rolname) FROM pg_roles WHERE oid >= 16384 ORDER BY oid DESC \\gexec"));
    }

    @AfterAll
    void stopServers() {
        servers.values().forEach(Server::close);
    }

    /** Each is a major version, which more words may follow to name another server of that version. */
    public Sides between(String source, String target) {
        return new Sides(server(source), server(target));
    }

    private Server server(String name) {
        return servers.computeIfAbsent(
                name, unused -> Servers.start(name.substring(0, 2), Map.of("log_statement", "all")));
    }
}
