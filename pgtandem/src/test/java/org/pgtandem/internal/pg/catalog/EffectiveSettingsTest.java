package org.pgtandem.internal.pg.catalog;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.Map;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Servers;

class EffectiveSettingsTest {
    @Test
    void theDatabasesOverrideTheServersAndOurRolesDoNotCount() {
        Map<String, String> ofServer =
                Map.of("timezone", "America/New_York", "datestyle", "SQL, DMY", "app.in_body", "1", "app.in_view", "2");
        try (Server server = Servers.start("13", ofServer)) {
            Db db = Db.create(server, "");
            db.sql("""
                    CREATE ROLE reader LOGIN; ALTER ROLE reader SET search_path = own; ALTER ROLE reader SET intervalstyle = iso_8601;
                    CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $$ SELECT current_setting('app.in_body') $$;
                    CREATE VIEW v AS SELECT current_setting('app.in_view', true) AS value;
                    ALTER DATABASE @ SET search_path = app, public; ALTER DATABASE @ SET app.rate = 7;
                    ALTER DATABASE @ SET app.jwt_secret = hidden""".replace("@", db.name()));
            try (PgConnection ordinary = open(db.as("reader"));
                    PgConnection superuser = open(db)) {
                EffectiveSettings settings = EffectiveSettings.read(ordinary);
                assertThat(settings.values())
                        .containsAllEntriesOf(Map.of(
                                "timezone",
                                "America/New_York",
                                "search_path",
                                "app, public",
                                "intervalstyle",
                                "postgres",
                                "datestyle",
                                "ISO, DMY",
                                "app.in_body",
                                "1",
                                "app.in_view",
                                "2",
                                "app.rate",
                                "7"))
                        .doesNotContainKey("app.jwt_secret");
                assertThat(EffectiveSettings.read(superuser).values()).containsEntry("datestyle", "SQL, DMY");
                assertThat(settings.refreshed(ordinary)).isSameAs(settings);

                db.sql("ALTER DATABASE " + db.name() + " SET datestyle = german; ALTER DATABASE " + db.name()
                        + " RESET app.rate");
                EffectiveSettings altered = settings.refreshed(ordinary);
                assertThat(altered.values())
                        .containsEntry("datestyle", "German, DMY")
                        .doesNotContainKey("app.rate");

                db.sql("ALTER SYSTEM SET timezone = 'Asia/Tokyo'; SELECT pg_reload_conf()");
                eventually(
                        () -> assertThat(altered.refreshed(ordinary).values()).containsEntry("timezone", "Asia/Tokyo"));
            }
        }
    }

    private static PgConnection open(Db db) {
        return PgConnection.open(Endpoint.parse(Side.SOURCE, db.uri(), Map.of()), "test");
    }
}
