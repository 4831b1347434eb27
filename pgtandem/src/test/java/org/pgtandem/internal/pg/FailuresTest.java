package org.pgtandem.internal.pg;

import static org.assertj.core.api.Assertions.assertThat;

import java.sql.SQLException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.model.PgtandemException;

class FailuresTest {
    @ParameterizedTest
    @CsvSource({"08006, true", "57P01, true", "40P01, true", "42501, false", "28P01, false", "53100, false"})
    void aFailedCallIsRetryableOnlyIfItsCauseIsTransient(String state, boolean retryable) {
        PgtandemException failure =
                Failures.wrap("verify", new DatabaseException(Side.SOURCE, new SQLException("no", state)));

        assertThat(failure.kind()).isEqualTo(PgtandemException.Kind.FAILED);
        assertThat(failure.isRetryable()).isEqualTo(retryable);
        assertThat(Failures.isTransient(failure)).isEqualTo(retryable);
    }

    @Test
    void aFullHeapIsNotRetryable() {
        assertThat(Failures.wrap("verify", new OutOfMemoryError()).isRetryable())
                .isFalse();
    }
}
