package org.pgtandem.internal.source.ddl;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Fields;

/** One line of what our trigger records. Its first text is its kind, and its fields count from 1 after that. */
public record LogRecord(List<Optional<String>> elements) implements Fields {
    static LogRecord parse(String array) {
        return new LogRecord(elementsOf(array));
    }

    /** Reads the server's text for an array of one dimension. */
    public static List<Optional<String>> elementsOf(String array) {
        List<Optional<String>> elements = new ArrayList<>();
        for (int position = 1; position < array.length() - 1; position++) {
            boolean quoted = array.charAt(position) == '"';
            String ends = quoted ? "\"" : ",}";
            StringBuilder element = new StringBuilder();
            for (position += quoted ? 1 : 0; ends.indexOf(array.charAt(position)) < 0; position++) {
                position += array.charAt(position) == '\\' ? 1 : 0;
                element.append(array.charAt(position));
            }
            position += quoted ? 1 : 0;
            elements.add(Optional.of(element.toString()).filter(text -> quoted || !text.equals("NULL")));
        }
        return elements;
    }

    String kind() {
        return text(0);
    }

    @Override
    public @Nullable String textOrNull(int column) {
        return elements.get(column).orElse(null);
    }

    @Override
    public long number(int column) {
        return elements.get(column).map(Long::valueOf).orElse(0L);
    }

    @Override
    public boolean flag(int column) {
        return "true".equals(textOrNull(column));
    }

    @Override
    public List<String> texts(int column) {
        return elementsOf(elements.get(column).orElse("{}")).stream()
                .flatMap(Optional::stream)
                .toList();
    }
}
