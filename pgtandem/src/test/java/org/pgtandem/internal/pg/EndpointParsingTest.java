package org.pgtandem.internal.pg;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.internal.pg.Fixtures.endpoint;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.model.PgtandemException;

class EndpointParsingTest {
    @TempDir
    Path home;

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            postgresql://ann:pw@db:6000/shop                      | ann@db:6000/shop             | pw
            postgres://ann@db                                     | ann@db:5432/ann              |
            postgresql://a%40b:p%2F%3A%25+%C3%A9@db/my%20shop     | a@b@db:5432/my shop          | p/:%+é
            postgresql://ann:p?s:s@#@db/shop                      | ann@db:5432/shop             | p?s:s@#
            postgresql://ann@[2001:db8::1]:6000,db,[::1]/shop     | ann@[2001:db8::1]:6000,db:5432,[::1]:5432/shop |
            postgresql://ann@%2Fsockets:6000/shop                 | ann@/sockets:6000/shop       |
            postgresql:///shop?host=/sockets&user=ann&port=6000   | ann@/sockets:6000/shop       |
            postgresql://db?user=ann@corp&password=a@b=           | ann@corp@db:5432/ann@corp    | a@b=
            postgresql://bob@old/a?host=db&dbname=shop&user=ann   | ann@db:5432/shop             |
            host=db port = 6000   user=ann dbname='my shop'       | ann@db:6000/my shop          |
            host=db user=ann password='it\\'s \\\\ x'             | ann@db:5432/ann              | it's \\ x
            host=db user=ann password=a\\ b://c@d user=bob        | bob@db:5432/bob              | a b://c@d
            host=a,b port=6000 user=ann                           | ann@a:6000,b:6000/ann        |
            hostaddr=192.0.2.1 user=ann                           | ann@192.0.2.1:5432/ann       |
            jdbc:postgresql://db:6000/my+shop?user=ann&password=a+b%26 | ann@db:6000/my shop     | a b&
            jdbc:postgresql:shop?user=ann                         | ann@localhost:5432/shop      |
            jdbc:postgresql://a,[::1]:6000/?user=ann              | ann@a:5432,[::1]:6000/ann    |
            """)
    void readsEachForm(String text, String expected, String password) {
        Endpoint endpoint = endpoint(home, text);

        assertThat(endpoint).hasToString(expected);
        assertThat(endpoint.libpqEnvironment().get("PGPASSWORD")).isEqualTo(password);
    }

    @Test
    void variablesFillWhatTheStringLeavesOut() {
        String[] variables = {"PGHOST", "db", "PGPORT", "6000", "PGUSER", "ann", "PGDATABASE", "shop"};

        assertThat(endpoint(home, "", variables)).hasToString("ann@db:6000/shop");
        assertThat(endpoint(home, "stock", variables)).hasToString("ann@db:6000/stock");
        assertThat(endpoint(home, "\uFEFFpostgresql://other\r\n", variables)).hasToString("ann@other:6000/shop");
        assertThat(endpoint(home, "port='' dbname=''", variables)).hasToString("ann@db:5432/ann");
        assertThat(endpoint(home, "jdbc:postgresql://other/", variables)).hasToString("ann@other:5432/shop");
    }

    @Test
    void defaultsAreLibpqsWithATimeLimit() {
        assertThat(endpoint(home, "host=db").libpqEnvironment())
                .containsEntry("PGUSER", System.getProperty("user.name"))
                .containsEntry("PGSSLMODE", "prefer")
                .containsEntry("PGCONNECT_TIMEOUT", "10");
        assertThat(endpoint(home, "host=db sslrootcert=system").libpqEnvironment())
                .containsEntry("PGSSLMODE", "verify-full");
        assertThat(endpoint(home, "host=db", "PGREQUIRESSL", "1").libpqEnvironment())
                .containsEntry("PGSSLMODE", "require");
    }

    @Test
    void jdbcParametersBecomeLibpqOptions() {
        String url = "jdbc:postgresql://db/shop?ssl=true&sslfactory=org.postgresql.ssl.DefaultJavaSSLFactory"
                + "&targetServerType=primary&connectTimeout=3&channelBinding=require";

        assertThat(endpoint(home, url).libpqEnvironment())
                .containsEntry("PGSSLMODE", "verify-full")
                .containsEntry("PGSSLROOTCERT", "system")
                .containsEntry("PGTARGETSESSIONATTRS", "read-write")
                .containsEntry("PGCONNECT_TIMEOUT", "3")
                .containsEntry("PGCHANNELBINDING", "require");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            host=db colour=red                               | "colour" is unknown
            postgresql://ann:secret@db/shop?colour=red       | "colour" is unknown
            jdbc:postgresql://db/shop?colour=red             | "colour" is unknown
            password=my secret                               | has no "="
            password=my secret=x                             | an option is unknown
            password='secret                                 | no closing quote
            user= password=secret                            | user seems to hold other settings
            host=db;password=secret                          | host seems to hold other settings
            dbname=postgresql://ann:secret@db                | dbname seems to hold other settings
            postgresql://ann:secret                          | port is not a number
            postgresql://ann:12/secret@db/shop               | "@" after a "/"
            postgresql://ann:12/x?secret=y@db/shop           | an option is unknown
            postgresql://ann:secret%zz@db                    | hexadecimal
            postgresql://ann:secret%ff@db                    | not UTF-8
            postgresql://ann:secret%00@db                    | zero byte
            postgresql://ann:secret@[::1/shop                | host in the URI is malformed
            postgresql://db?password=my&secret               | has no "="
            postgresql://db?password=my&secret=x             | an option is unknown
            postgress://ann:secret@db/shop                   | looks like a URI
            ann:secret@db/shop?sslmode=require               | looks like a URI
            jdbc:postgresql://db/shop;password=secret        | dbname seems to hold other settings
            jdbc:postgresql://db/shop?sslfactory=my.Factory  | sslfactory is not supported
            host=db:5432                                     | host is not valid
            port=70000                                       | port is not a number
            host=a,b port=1,2,3                              | port has 3 entries and host has 2
            hostaddr=db                                      | not an IP address
            connect_timeout=10s                              | not a whole number
            sslmode=required                                 | verify-ca, verify-full
            sslmode=''                                       | sslmode (or PGSSLMODE) is not valid
            host=db sslmode=verify-ca                        | root.crt", which does not exist
            hostaddr=192.0.2.1 sslrootcert=system            | no host name to verify
            host=db sslmode=require sslrootcert=system       | cannot be used with sslmode=require
            host=db sslnegotiation=direct                    | cannot be used with sslmode=prefer
            host=db gssencmode=require                       | gssencmode=require is not supported
            host=db sslcertmode=require                      | sslcertmode=require is not supported
            host=/sockets requirepeer=postgres               | requirepeer is not supported
            host=db oauth_client_secret=secret               | is not supported
            host=db require_auth=md5,!none                   | require_auth is not valid
            service=shop                                     | service "shop" is not defined
            """)
    void refusesBadInputWithoutShowingThePassword(String text, String expected) {
        assertThatThrownBy(() -> endpoint(home, text))
                .isInstanceOfSatisfying(PgtandemException.class, refusal -> {
                    assertThat(refusal.kind()).isEqualTo(PgtandemException.Kind.REFUSED);
                    assertThat(refusal.problem().hint()).isPresent();
                    assertThat(refusal.getMessage().replace("oauth_client_secret", ""))
                            .contains("source", expected)
                            .doesNotContain("secret");
                })
                .hasNoCause();
    }
}
