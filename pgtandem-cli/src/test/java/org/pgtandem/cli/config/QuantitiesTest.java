package org.pgtandem.cli.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class QuantitiesTest {
    @ParameterizedTest
    @CsvSource({"60s,PT1M", "90,PT90S", "0,PT0S", "500ms,PT0.5S", "1.5H,PT90M", "1h 30 min,PT90M", "999999999d,P36500D"
    })
    void readsADuration(String text, Duration expected) {
        assertThat(Durations.parse("--timeout", text)).isEqualTo(expected);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "s", "-5s", "5x", "1h30", "1,5s", "5s later"})
    void refusesWhatIsNoDuration(String text) {
        assertThatThrownBy(() -> Durations.parse("--timeout", text)).hasMessageStartingWith("--timeout must be");
    }

    @ParameterizedTest
    @CsvSource({"0,0", "OFF,0", "7B,7", "1kB,1024", "512 MB,536870912", "1.5GiB,1610612736", "1t,1099511627776"})
    void readsASize(String text, long bytes) {
        assertThat(Sizes.parse(text)).hasValue(bytes);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "100", "-1GB", "GB", "1,5GB", "10 bananas", "99999999TB"})
    void refusesWhatIsNoSize(String text) {
        assertThat(Sizes.parse(text)).isEmpty();
    }
}
