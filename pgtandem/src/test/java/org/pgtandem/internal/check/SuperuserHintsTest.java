package org.pgtandem.internal.check;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.pgtandem.ChangeStream;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Tenant;

/** No hint makes our role a superuser. */
class SuperuserHintsTest {
    @Test
    void onlyOrdinaryRolesAreToBeGrantedAndTheAlternativeFixWorks() {
        try (Tenant tenant = new Tenant(Servers.NEWEST_SOURCE.get(), Servers.NEWEST_TARGET.get(), "REPLICATION")) {
            tenant.admin.source.sql("""
                    CREATE ROLE hint_admins IN ROLE postgres; CREATE ROLE hint_deploy NOINHERIT IN ROLE hint_admins;
                    CREATE ROLE hint_loader IN ROLE pg_execute_server_program; CREATE ROLE hint_plain;
                    CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (LIKE a INCLUDING ALL);
                    CREATE TABLE c (LIKE a INCLUDING ALL); CREATE TABLE d (LIKE a INCLUDING ALL); SELECT lo_from_bytea(7, 'x');
                    ALTER TABLE b OWNER TO hint_deploy; ALTER TABLE c OWNER TO hint_loader; ALTER TABLE d OWNER TO hint_plain;
                    """);
            List<CheckReport> reports = List.of(
                    tenant.check(), ChangeStream.from(tenant.pair.source.uri()).check(StreamOptions.defaults()));
            assertThat(reports)
                    .allSatisfy(report -> assertThat(report.obstacles() + " " + report.warnings())
                            .contains("GRANT hint_plain TO", "hint_deploy, hint_loader, postgres", "OWNER TO")
                            .doesNotContainPattern("GRANT (postgres|hint_admins|hint_deploy|hint_loader) TO"));

            tenant.admin.source.sql(
                    "ALTER TABLE a OWNER TO hint_plain; GRANT SELECT ON LARGE OBJECT 7 TO " + tenant.mover);
            RunOptions options = RunOptions.builder()
                    .exclude("b")
                    .exclude("c")
                    .noOwner(true)
                    .noPrivileges(true)
                    .build();
            tenant.runHints(tenant.pair.subscription().check(options).obstacles());
            assertThat(tenant.pair.subscription().check(options).obstacles()).isEmpty();
        }
    }
}
