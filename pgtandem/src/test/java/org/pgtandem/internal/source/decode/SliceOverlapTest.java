package org.pgtandem.internal.source.decode;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SliceOverlapTest {
    @Test
    void theFullSliceContinuesWhereItsHeadEndedHoweverOftenItDescribesTables() {
        assertThat(restOf("B R Ione Itwo", "B R Ione Y R Itwo R Ithree C")).containsExactly("R", "Ithree", "C");
        assertThat(restOf("", "B R Ione")).containsExactly("B", "R", "Ione");
    }

    @ParameterizedTest
    @ValueSource(strings = {"B Ione Iother C", "B Itwo Ione C", "B Ione"})
    void aFullSliceThatDiffersFromItsHeadIsRefused(String whole) {
        assertThatThrownBy(() -> restOf("B Ione Itwo", whole)).hasMessageContaining("read again");
    }

    private static List<String> restOf(String head, String whole) {
        SliceOverlap overlap = new SliceOverlap();
        words(head).forEach(word -> overlap.addToHead(message(word)));
        overlap.end();
        Deque<String> rest = words(whole);
        overlap.discardHead(reader -> {
            while (!rest.isEmpty()) {
                if (!reader.test(message(rest.remove()))) {
                    return true;
                }
            }
            return false;
        });
        return List.copyOf(rest);
    }

    private static Deque<String> words(String text) {
        return new ArrayDeque<>(text.isEmpty() ? List.of() : List.of(text.split(" ")));
    }

    private static Message message(String word) {
        return Message.at(word.getBytes(StandardCharsets.US_ASCII), 0);
    }
}
