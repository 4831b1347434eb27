package org.pgtandem.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import java.net.ConnectException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.pgtandem.sandbox.Postgres;

/** {@code DemoIT} plays the demo to its end, from the archive. */
class DemoTest {
    @TempDir
    Path folder;

    @BeforeAll
    static void installOutsideTheTimeLimits() {
        Postgres.any();
    }

    @Test
    void aSignalRemovesTheServersQuietly() throws Exception {
        try (CliProcess demo = new CliProcess(folder, Map.of(), "demo")) {
            await().atMost(Duration.ofMinutes(2)).until(() -> demo.stdout().contains("\n2. "));
            assertThat(MonitorClient.in(demo.stdout()).get("/").body()).contains("<title>pgtandem");
            assertThat(demo.terminate().exits(143).stderr()).doesNotContain("error", "Exception");
            assertServersGone(demo);
        }
    }

    private static void assertServersGone(CliProcess demo) throws Exception {
        assertThat(ports(demo))
                .hasSize(2)
                .allSatisfy(port -> assertThatThrownBy(() -> new Socket(InetAddress.getLoopbackAddress(), port).close())
                        .isInstanceOf(ConnectException.class));
    }

    private static List<Integer> ports(CliProcess demo) throws Exception {
        return Pattern.compile(":(\\d+)/shop")
                .matcher(demo.stdout())
                .results()
                .map(match -> Integer.valueOf(match.group(1)))
                .distinct()
                .toList();
    }
}
