package org.pgtandem.internal.pg.catalog;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.model.PgtandemException;

class NamePatternTest {
    @ParameterizedTest
    @CsvSource(
            delimiter = ';',
            value = {
                "orders; public; orders; true; true",
                "orders; sales; orders; false; false",
                "SALES.Orders; sales; orders; false; true",
                "\"Orders\"; public; orders; true; false",
                "*.or?ers; sales; orders; false; true",
                "log_[0-9]+; public; log_12; true; true",
                "(a|b); public; ab; true; false",
                "log_\\d{2,4}; public; log_123; true; true",
                "[^a-c-]x; public; dx; true; true",
                "\"a.b\".\"say \"\"*\"\"\"; a.b; say \"*\"; false; true",
                "\"a*\"; public; abc; true; false",
                "pay$; public; pay$; true; true"
            })
    void matchesAsPgDumpDoes(String pattern, String schema, String name, boolean visible, boolean matches) {
        assertThat(new NamePattern(pattern)
                        .matches(new Relation(1, new TableName(schema, name), 'r', visible, false, List.of())))
                .isEqualTo(matches);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "a.b.c",
                "a.",
                "\"open",
                "(a",
                "a++",
                "*+",
                "log_[[:digit:]]",
                "[a&&b]",
                "a{256}",
                "\\q",
                "\\w"
            })
    void refusesWhatIsNoPattern(String pattern) {
        assertThatThrownBy(() -> new NamePattern(pattern))
                .isInstanceOf(PgtandemException.class)
                .hasMessageContaining("invalid table pattern");
    }
}
