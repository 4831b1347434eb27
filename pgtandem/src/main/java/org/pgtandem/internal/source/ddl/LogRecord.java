package org.pgtandem.internal.source.ddl;

import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.ArrayText;
import org.pgtandem.internal.pg.Fields;

/**
 * One record that our trigger logged, as a text array. Element 0 is its kind, and its fields are numbered from 1.
 */
public record LogRecord(List<Optional<String>> elements) implements Fields {
    static LogRecord parse(String array) {
        return new LogRecord(ArrayText.strings(array));
    }

    String kind() {
        return text(0);
    }

    @Override
    public @Nullable String textOrNull(int column) {
        return element(column).orElse(null);
    }

    /** An earlier release's record has fewer fields. */
    private Optional<String> element(int column) {
        return column < elements.size() ? elements.get(column) : Optional.empty();
    }

    @Override
    public long number(int column) {
        return element(column).map(Long::valueOf).orElse(0L);
    }

    @Override
    public boolean flag(int column) {
        return "true".equals(textOrNull(column));
    }

    @Override
    public List<String> textArray(int column) {
        return ArrayText.strings(element(column).orElse("{}")).stream()
                .flatMap(Optional::stream)
                .toList();
    }
}
