package org.pgtandem.internal.pg;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.lang.ref.WeakReference;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.pgtandem.testing.Servers;

class PgConnectionTest {
    @Test
    void aClosedConnectionIsNotKeptInMemory() {
        Endpoint endpoint =
                Endpoint.parse(Side.SOURCE, Servers.NEWEST_SOURCE.get().uri("postgres"), Map.of());
        WeakReference<PgConnection> closed = openAndClose(endpoint);

        eventually(() -> {
            System.gc();
            assertThat(closed.get()).isNull();
        });
    }

    @Test
    void aServerThatWeLackAPasswordToAskIsNotTakenForSilent() {
        Endpoint endpoint =
                Endpoint.parse(Side.SOURCE, Servers.NEWEST_SOURCE.get().uri("postgres"), Map.of());

        assertThat(BackendProbe.anySessionMatches(endpoint, "false")).isFalse();
        assertThat(BackendProbe.anySessionMatches(endpoint.withPassword(() -> ""), "false"))
                .isTrue();
    }

    private static WeakReference<PgConnection> openAndClose(Endpoint endpoint) {
        try (PgConnection connection = PgConnection.open(endpoint, "test")) {
            return new WeakReference<>(connection);
        }
    }
}
