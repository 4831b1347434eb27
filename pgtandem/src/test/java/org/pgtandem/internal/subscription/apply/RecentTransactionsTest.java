package org.pgtandem.internal.subscription.apply;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.catalog.Snapshot;

class RecentTransactionsTest {
    @Test
    void anIdIsForgottenBeforeItCanPassForAFutureOne() {
        RecentTransactions recent = new RecentTransactions();
        recent.add(1000, new Lsn(1));
        recent.advance(new Lsn(1 << 30));
        assertThat(recent.allSeenBy(new Snapshot("1000:1001:1000"))).isFalse();

        recent.advance(new Lsn(3_000_000_000L * 24));
        assertThat(recent.allSeenBy(new Snapshot("3000000000:3000000000:"))).isTrue();
    }
}
