package org.pgtandem.internal.target.globals;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.Replication;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** Schema public is the one that the target has already, with an owner and privileges that depend on its version. */
class PublicSchemaTest {
    private static final String ROLES =
            "DO $$ BEGIN CREATE ROLE public_web LOGIN; CREATE ROLE public_lead; EXCEPTION WHEN duplicate_object THEN NULL; END $$;";

    private static final String STATE = """
            SELECT nspowner::regrole, obj_description(oid), ARRAY(SELECT unnest(coalesce(nspacl, acldefault('n', nspowner)))::text ORDER BY 1)
            FROM pg_namespace WHERE nspname = 'public'
            """;

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "DROP SCHEMA public",
                "DROP SCHEMA public; CREATE SCHEMA public",
                "ALTER SCHEMA public OWNER TO public_lead; REVOKE ALL ON SCHEMA public FROM PUBLIC; COMMENT ON SCHEMA public IS 'ours';"
                        + " GRANT USAGE ON SCHEMA public TO public_web WITH GRANT OPTION; SET ROLE public_web; GRANT USAGE ON SCHEMA public TO pg_monitor"
            })
    void becomesTheSourcesAlsoWithTheOldServersPgDump(String change) {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.source.sql(ROLES + "CREATE SCHEMA app; CREATE TABLE app.t (id int PRIMARY KEY);" + change);
            try (Replication unused = pair.subscription()
                    .withPgBin(pair.source.server().postgres().bin())
                    .start(RunOptions.defaults())) {
                pair.assertCatchesUp();
            }
            assertThat(pair.target.sql(STATE)).isEqualTo(pair.source.sql(STATE));
        }
    }

    @Test
    void isCreatedIfTheTargetHasNone() {
        try (Pair pair = new Pair()) {
            pair.target.sql("DROP SCHEMA public");
            pair.replicate("CREATE TABLE t (id int PRIMARY KEY)");
            assertThat(pair.target.sql(STATE)).isEqualTo(pair.source.sql(STATE));
        }
    }

    @Test
    void staysAsItIsForTheTargetsOtherUsers() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.target.sql("CREATE TABLE theirs (id int)");
            pair.source.sql(ROLES + "SET ROLE public_web; CREATE TABLE t (id int PRIMARY KEY)");
            assertThat(pair.subscription()
                            .check(RunOptions.defaults())
                            .warnings()
                            .toString())
                    .contains("schema public stays as it is");
            pair.replicate("");
            pair.source.as("public_web").sql("CREATE TABLE u (id int PRIMARY KEY)");
            pair.await();
            assertThat(pair.target.sql(STATE))
                    .isEqualTo(
                            "pg_database_owner|standard public schema|"
                                    + "{=U/pg_database_owner,pg_database_owner=UC/pg_database_owner,public_web=C/pg_database_owner}");
            pair.assertVerifies();

            pair.source.sql("ALTER SCHEMA public RENAME TO old");
            assertThat(pair.awaitBlocked().toString()).contains("other users", "schema public");
        }
    }
}
