package org.pgtandem.internal.pg;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class ArrayTextTest {
    @Test
    void quotesDistinguishNullFromItsText() {
        assertThat(ArrayText.strings("{NULL,\"NULL\",\"\",\"a,\\\"}\\\\\",b}"))
                .containsExactly(
                        Optional.empty(),
                        Optional.of("NULL"),
                        Optional.of(""),
                        Optional.of("a,\"}\\"),
                        Optional.of("b"));
        assertThat(ArrayText.strings("{}")).isEmpty();
    }

    @Test
    void dimensionsNestAndBoundsAreSkipped() {
        assertThat(ArrayText.parse("[0:1][1:2]={{1,2},{3,NULL}}", ',', Integer::valueOf))
                .containsExactly(List.of(1, 2), Arrays.asList(3, null));
    }

    @Test
    void anOnlyElementMayHaveUnquotedCommas() {
        assertThat(ArrayText.onlyElement("{(1,1),(0,0)}")).contains("(1,1),(0,0)");
        assertThat(ArrayText.onlyElement("{\"{1,2}\"}")).contains("{1,2}");
        assertThat(ArrayText.onlyElement("{NULL}")).isEmpty();
    }
}
