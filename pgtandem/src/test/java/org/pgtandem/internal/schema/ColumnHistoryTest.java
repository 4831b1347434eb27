package org.pgtandem.internal.schema;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Random;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.schema.ColumnHistory.Candidate;

class ColumnHistoryTest {
    private static final long BOOL = 16;
    private static final long INT = 23;
    private static final long TEXT = 25;
    private static final long VARCHAR = 1043;
    private static final long DOMAIN = 20_000;
    private static final List<Long> TYPES = List.of(BOOL, INT, TEXT, VARCHAR, DOMAIN);

    @Test
    void newColumnsAppearInTheirOrder() {
        List<Candidate> columns = List.of(kept(1, INT), added(2, INT), added(3, INT));
        assertThat(identify(columns, INT)).contains(List.of(1L));
        assertThat(identify(columns, INT, INT)).contains(List.of(1L, 2L));
        assertThat(identify(columns, INT, INT, INT)).contains(List.of(1L, 2L, 3L));
    }

    @Test
    void theTypesTellWhichColumnWasDroppedFirst() {
        List<Candidate> columns = List.of(kept(1, INT), dropped(2, TEXT), dropped(3, BOOL));
        assertThat(identify(columns, INT, TEXT)).contains(List.of(1L, 2L));
        assertThat(identify(columns, INT, BOOL)).contains(List.of(1L, 3L));
    }

    @Test
    void aColumnCannotBeToldFromItsReplacementOfTheSameType() {
        List<Candidate> columns = List.of(kept(1, INT), dropped(2, TEXT), added(3, TEXT));
        assertThat(identify(columns, INT, TEXT)).isEmpty();
        assertThat(identify(columns, INT, TEXT, TEXT)).contains(List.of(1L, 2L, 3L));
    }

    @Test
    void aReplacementMayHaveHadATypeThatConvertsWithoutARewrite() {
        assertThat(identify(List.of(dropped(1, TEXT), added(2, VARCHAR)), TEXT)).isEmpty();
        assertThat(identify(List.of(dropped(1, BOOL), added(2, DOMAIN)), BOOL)).isEmpty();
        assertThat(identify(List.of(dropped(1, BOOL), added(2, VARCHAR)), TEXT)).contains(List.of(2L));
    }

    @Test
    void aColumnThatCameAndWentMayHaveAnyType() {
        List<Candidate> columns =
                List.of(kept(1, INT), new Candidate(2, false, false, OptionalLong.empty()), added(3, TEXT));
        assertThat(identify(columns, INT, BOOL)).contains(List.of(1L, 2L));
        assertThat(identify(columns, INT, TEXT)).isEmpty();
    }

    @Test
    void aRowThatFitsNoMomentGetsNoAnswer() {
        List<Candidate> columns = List.of(kept(1, INT), kept(2, TEXT));
        assertThat(identify(columns, INT)).isEmpty();
        assertThat(identify(columns, TEXT, INT)).isEmpty();
        assertThat(identify(columns, INT, TEXT, BOOL)).isEmpty();
    }

    @Test
    void everyAnswerForARandomHistoryIsTheTrueOne() {
        int rows = 0;
        int answers = 0;
        for (long seed = 1; seed <= 3000; seed++) {
            List<NavigableMap<Long, Long>> moments = randomHistory(new Random(seed));
            List<Candidate> candidates = candidatesOf(moments);
            for (NavigableMap<Long, Long> moment : moments) {
                Optional<List<Long>> answer = ColumnHistory.identify(List.copyOf(moment.values()), candidates);
                rows++;
                if (answer.isPresent()) {
                    answers++;
                    assertThat(answer.get()).as("seed %d", seed).containsExactlyElementsOf(moment.keySet());
                }
            }
        }
        // Never answering would satisfy the property too.
        assertThat(answers).isGreaterThan(rows / 2);
    }

    /** Returns a table's types by their columns' numbers, at first and after each ADD COLUMN or DROP COLUMN. */
    private static List<NavigableMap<Long, Long>> randomHistory(Random random) {
        NavigableMap<Long, Long> columns = new TreeMap<>();
        List<NavigableMap<Long, Long>> moments = new ArrayList<>();
        long last = 0;
        int initial = 1 + random.nextInt(5);
        int steps = initial + random.nextInt(7);
        for (int step = 1; step <= steps; step++) {
            if (step <= initial || columns.isEmpty() || random.nextBoolean()) {
                columns.put(++last, TYPES.get(random.nextInt(TYPES.size())));
            } else {
                columns.remove(List.copyOf(columns.keySet()).get(random.nextInt(columns.size())));
            }
            if (step >= initial) {
                moments.add(new TreeMap<>(columns));
            }
        }
        return moments;
    }

    /** Returns what the catalogs of the first and the last moment tell of the columns. */
    private static List<Candidate> candidatesOf(List<NavigableMap<Long, Long>> moments) {
        NavigableMap<Long, Long> all = new TreeMap<>();
        moments.forEach(all::putAll);
        List<Candidate> candidates = new ArrayList<>();
        all.forEach((number, type) -> {
            boolean earlier = moments.get(0).containsKey(number);
            boolean later = moments.get(moments.size() - 1).containsKey(number);
            candidates.add(new Candidate(
                    number, earlier, later, earlier || later ? OptionalLong.of(type) : OptionalLong.empty()));
        });
        return candidates;
    }

    private static Optional<List<Long>> identify(List<Candidate> candidates, Long... types) {
        return ColumnHistory.identify(List.of(types), candidates);
    }

    private static Candidate kept(long number, long type) {
        return new Candidate(number, true, true, OptionalLong.of(type));
    }

    private static Candidate added(long number, long type) {
        return new Candidate(number, false, true, OptionalLong.of(type));
    }

    private static Candidate dropped(long number, long type) {
        return new Candidate(number, true, false, OptionalLong.of(type));
    }
}
