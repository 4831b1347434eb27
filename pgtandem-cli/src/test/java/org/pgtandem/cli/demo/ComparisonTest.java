package org.pgtandem.cli.demo;

import static org.assertj.core.api.Assertions.assertThat;

import java.sql.SQLException;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;

class ComparisonTest {
    @Test
    void ignoresOrderButNoDifference() throws SQLException {
        try (Server first = Server.start(Postgres.closestTo("13"), Map.of());
                Server second = Server.start(Postgres.closestTo("13"), Map.of())) {
            Shop source = Shop.createOn(first);
            Shop target = Shop.createOn(second);
            source.execute("CREATE SEQUENCE s; CREATE TABLE t AS VALUES (1), (2), (2)");
            assertThat(Comparison.of(source, target).text()).contains("missing").endsWith("The two sides differ.");

            target.execute("CREATE SEQUENCE s; CREATE TABLE t AS VALUES (2), (2), (1)");
            assertThat(Comparison.of(source, target).isEqual()).isTrue();

            target.execute("SELECT nextval('s'); UPDATE t SET column1 = 3 WHERE column1 = 2");
            assertThat(Comparison.of(source, target).text().lines().filter(line -> line.endsWith("DIFFERENT")))
                    .hasSize(2);
        }
    }
}
