package org.pgtandem.internal.target.follow;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.testing.OrdinaryOwner;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** Definitions that somebody has changed on the target. */
class SchemaRepairTest {
    private static final String SCHEMA = """
            CREATE TABLE item (id int PRIMARY KEY, code text UNIQUE DEFAULT 'none', price int CHECK (price > 0)); INSERT INTO item VALUES (1, 'a', 5);
            CREATE VIEW cheap AS SELECT id FROM item WHERE price < 9; GRANT SELECT ON cheap TO PUBLIC;
            CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql AS 'SELECT 2 * $1';
            """;
    private static final String DAMAGE = """
            DROP VIEW cheap; ALTER TABLE item DROP CONSTRAINT item_code_key, ALTER code DROP DEFAULT, DROP price;
            CREATE OR REPLACE FUNCTION twice(int) RETURNS int LANGUAGE sql AS 'SELECT 3 * $1';
            """;

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void verifyRepairsThemAndTheValuesOfALostColumn(boolean withTriggers) {
        try (OrdinaryOwner sides = new OrdinaryOwner(Servers.NEWEST_SOURCE)) {
            Pair pair = withTriggers ? sides.admin : sides.pair;
            pair.replicate(SCHEMA);
            pair.target.sql(DAMAGE);
            pair.verify(VerifyOptions.defaults().repairing(true));
            pair.assertCatchesUp();
            pair.assertVerifies();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void aResyncOfEverythingRepairsThemAndKeepsWhatOnlyTheTargetHas() {
        try (Pair pair = new Pair()) {
            pair.replicate(SCHEMA);
            pair.target.sql(DAMAGE + "CREATE INDEX own ON item (code); CREATE VIEW report AS SELECT id FROM item");
            pair.subscription().resyncAll();
            pair.assertCatchesUp();
            assertThat(pair.target.sql("SELECT to_regclass('own'), twice(id) FROM report"))
                    .isEqualTo("own|2");
            pair.target.sql("DROP INDEX own; DROP VIEW report");
            pair.assertSameSchemaAfterDrop();
        }
    }
}
