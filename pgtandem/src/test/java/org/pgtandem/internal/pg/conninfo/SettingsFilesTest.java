package org.pgtandem.internal.pg.conninfo;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.internal.pg.Fixtures.chmod;
import static org.pgtandem.internal.pg.Fixtures.endpoint;
import static org.pgtandem.internal.pg.Fixtures.writePrivate;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SettingsFilesTest {
    private static final String SERVICES = """
            [shop]
            # the café's server
            host=db
              port = 6000
            user=ann
            password=pw

            [other]
            host=elsewhere
            dbname=other
            """;

    @TempDir
    Path home;

    @Test
    void theStringBeatsTheServiceWhichBeatsTheEnvironment() throws IOException {
        writePrivate(home.resolve(".pg_service.conf"), SERVICES);

        assertThat(endpoint(home, "service=shop user=bob", "PGHOST", "ignored", "PGDATABASE", "stock"))
                .hasToString("bob@db:6000/stock");
        assertThat(endpoint(home, "", "PGSERVICE", "shop")).hasToString("ann@db:6000/ann");
    }

    @Test
    void theSystemsFileServesWhatTheUsersLacks() throws IOException {
        String own = writePrivate(home.resolve("own"), "[shop]\nhost=mine").toString();
        writePrivate(home.resolve("etc/pg_service.conf"), SERVICES);

        assertThat(endpoint(home, "service=shop user=bob", "PGSERVICEFILE", own))
                .hasToString("bob@mine:5432/bob");
        assertThat(endpoint(home, "service=other user=bob", "PGSERVICEFILE", own))
                .hasToString("bob@elsewhere:5432/other");
    }

    @Test
    void aBadServiceLineIsNamedByItsNumberOnly() throws IOException {
        writePrivate(home.resolve(".pg_service.conf"), "[shop]\nhost=db\npassword secret\n");

        assertThatThrownBy(() -> endpoint(home, "service=shop"))
                .hasMessageContaining("line 3 of the service file")
                .hasMessageNotContaining("secret");
    }

    @Test
    void filesFromWindowsReadLikeCleanOnes() throws IOException {
        write(".pg_service.conf", "\uFEFF" + SERVICES.replace("\n", "\r\n"), "UTF-8");
        write(".pgpass", "\uFEFFdb:*:*:bob:é\r\n", "UTF-8");

        assertThat(password("service=shop")).isEqualTo("pw");
        assertThat(password("host=db user=bob")).isEqualTo("é");
    }

    @ParameterizedTest
    @ValueSource(strings = {"UTF-16LE", "UTF-16BE"})
    void filesInUtf16AreNamedWithTheCauseAndTheFix(String encoding) throws IOException {
        Path services = write(".pg_service.conf", "\uFEFF[shop]\r\npassword=secret\r\n", encoding);
        Path passwords = write(".pgpass", "\uFEFF*:*:*:*:secret\r\n", encoding);

        assertThatThrownBy(() -> endpoint(home, "service=shop"))
                .hasMessageContainingAll(services.toString(), "UTF-16", "Save it as UTF-8")
                .hasMessageNotContaining("secret");
        assertThat(password("host=db")).isNull();
        assertThat(new PasswordFile(passwords).whyIgnored().orElseThrow())
                .contains(passwords.toString(), "UTF-16", "Save it as UTF-8")
                .doesNotContain("secret");
    }

    @Test
    void aByteThatIsNotUtf8MattersOnlyInALineThatIsUsed() throws IOException {
        write(".pg_service.conf", SERVICES + "password=secreté\n", "ISO-8859-1");
        Path passwords = write(".pgpass", "# café\ndb:*:*:ann:secreté\n", "ISO-8859-1");
        Files.writeString(passwords, "db:*:*:*:é\n", StandardOpenOption.APPEND);

        assertThat(password("service=shop")).isEqualTo("pw");
        assertThat(password("host=db user=bob")).isEqualTo("é");
        assertThatThrownBy(() -> password("service=other"))
                .hasMessageContainingAll("line 11 of the service file", "is not UTF-8", "Save the file as UTF-8")
                .hasMessageNotContaining("secret");
        assertThatThrownBy(() -> password("host=db user=ann"))
                .hasMessageContainingAll("line 2 of the password file", "is not UTF-8", "Save the file as UTF-8")
                .hasMessageNotContaining("secret");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            host=db port=6000 dbname=shop user=ann | exact
            host=db dbname=shop user=ann           | any port
            host=::1 user=ann                      | a:b\\c
            host=db dbname=* user=bob              | star
            host=/var/run/postgresql user=bob      | local
            user=bob                               | local
            host=/sockets user=bob                 | socket
            host=db user=ann password=given        | given
            host=db user=bob                       |
            """)
    void theFirstMatchingLineGivesThePassword(String text, String expected) throws IOException {
        writePrivate(home.resolve(".pgpass"), """
                # host:port:database:user:password
                too:short
                db:6000:shop:ann:exact
                db:*:*:ann:any port
                \\:\\:1:5432:*:*:a\\:b\\\\c:ignored
                db:*:\\*:bob:star
                localhost:*:*:*:local
                /sockets:*:*:*:socket
                """);

        assertThat(password(text)).isEqualTo(expected);
    }

    @Test
    void passfileBeatsItsVariableWhichBeatsTheDefault() throws IOException {
        writePrivate(home.resolve(".pgpass"), "*:*:*:*:default");
        String variable = writePrivate(home.resolve("a"), "*:*:*:*:variable").toString();
        Path option = writePrivate(home.resolve("b"), "*:*:*:*:option");

        assertThat(password("host=db", "PGPASSFILE", variable)).isEqualTo("variable");
        assertThat(password("host=db passfile=" + option, "PGPASSFILE", variable))
                .isEqualTo("option");
    }

    @Test
    void aPasswordFileThatOthersCanReadIsPassedOverWithAWarning() throws IOException {
        chmod(writePrivate(home.resolve(".pgpass"), "*:*:*:*:pw"), "rw-r-----");
        ConnectionSettings settings = new ConnectionSettings(
                ConnectionString.parse("host=db"), new Environment(Map.of("HOME", home.toString())));

        assertThat(password("host=db")).isNull();
        assertThat(new ConnectionSettingsCheck(settings, Host.listOf(settings)).warnings())
                .singleElement()
                .asString()
                .contains("chmod 600");
    }

    @Test
    void hostsWithDifferentPasswordsLeaveTheFileToTheChild() throws IOException {
        Path file = writePrivate(home.resolve(".pgpass"), "a:*:*:*:one\nb:*:*:*:two\n");

        assertThat(endpoint(home, "host=a,b").libpqEnvironment())
                .containsEntry("PGPASSFILE", file.toString())
                .doesNotContainKey("PGPASSWORD");
    }

    private Path write(String name, String text, String encoding) throws IOException {
        return Files.write(writePrivate(home.resolve(name), ""), text.getBytes(encoding));
    }

    private String password(String text, String... variables) {
        return endpoint(home, text, variables).libpqEnvironment().get("PGPASSWORD");
    }
}
