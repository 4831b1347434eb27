package org.pgtandem.output;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ResumePositionTest {
    private static final String STORED = "1:00ab34cd56ef7890:1/155A950:1/155A800,1/155A950,1767225600000000";

    @Test
    void theStoredTextKeepsItsFormat() {
        ResumePosition position = ResumePosition.parse(STORED + "\n");

        assertThat(position.streamId()).isEqualTo("00ab34cd56ef7890");
        assertThat(position.walPosition()).hasToString("1/155A950");
        assertThat(position).hasToString(STORED);
        assertThat(position.withPartialSnapshot().withPartialSnapshot())
                .hasToString(STORED + ":cut")
                .isEqualTo(ResumePosition.parse(STORED + ":cut"))
                .isNotEqualTo(position);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "0/155A950", "1:a:0/1", "2:a:0/1:0/0,0/0,0", STORED + ":more"})
    void otherTextIsRefused(String text) {
        assertThatIllegalArgumentException().isThrownBy(() -> ResumePosition.parse(text));
    }
}
