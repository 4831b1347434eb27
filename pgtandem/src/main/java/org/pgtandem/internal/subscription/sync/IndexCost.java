package org.pgtandem.internal.subscription.sync;

import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.target.store.SchemaStep;

/**
 * Estimates which of a table's indexes take longest to build, so that those start first. A slow index that started last
 * would leave the other workers idle.
 */
final class IndexCost {
    private static final Pattern SHORT_TYPE = Pattern.compile("smallint|integer|bigint|boolean|date|timestamp.*");
    private static final int LONG_VALUE_COST = 3;

    private IndexCost() {}

    static Comparator<SchemaStep> highestFirst(TableLayout layout) {
        return Comparator.comparingInt(step -> -of(step, layout));
    }

    private static int of(SchemaStep step, TableLayout layout) {
        Set<String> words = Set.copyOf(
                List.of(step.script().substring(step.script().indexOf('(') + 1).split("\\W+", -1)));
        return IntStream.range(0, layout.columns().size())
                .filter(index -> words.contains(layout.columns().get(index)))
                .map(index -> SHORT_TYPE.matcher(layout.types().get(index)).matches() ? 1 : LONG_VALUE_COST)
                .sum();
    }
}
