package org.pgtandem.internal.check;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class ServerChecksTest {
    @Test
    void walLevelReplicaIsEnoughFrom19() {
        assertThat(ServerChecks.allowsDecoding("replica", 18)).isFalse();
        assertThat(ServerChecks.allowsDecoding("replica", 19)).isTrue();
        assertThat(ServerChecks.allowsDecoding("minimal", 19)).isFalse();
    }
}
