package org.pgtandem.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class ConditionsTest {
    private final Db db = new Db(Servers.NEWEST_SOURCE.get(), "postgres", "postgres");

    @Test
    void aSyntaxErrorEndsTheWait() {
        assertThatThrownBy(() -> eventually(() -> db.sql("SELEC 1"))).isInstanceOf(InvalidSql.class);
        try (OpenConnection session = db.connect()) {
            assertThatThrownBy(() -> eventually(() -> session.sql("SELEC 1"))).isInstanceOf(InvalidSql.class);
        }
    }

    @Test
    void aMissingTableIsWaitedFor() {
        AtomicInteger polls = new AtomicInteger();
        try (OpenConnection session = db.connect()) {
            eventually(() -> {
                if (polls.incrementAndGet() == 2) {
                    session.sql("CREATE TEMPORARY TABLE late ()");
                }
                session.sql("TABLE late");
            });
        }
        assertThat(polls).hasValue(2);
    }
}
