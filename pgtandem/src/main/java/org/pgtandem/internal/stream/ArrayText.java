package org.pgtandem.internal.stream;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Reads the server's text for an array of any number of dimensions. */
final class ArrayText {
    private final String text;
    private final char delimiter;
    private final Function<String, Object> element;
    private int position;

    ArrayText(String text, char delimiter, Function<String, Object> element) {
        this.text = text;
        this.delimiter = delimiter;
        this.element = element;
        this.position = text.indexOf('{');
    }

    List<@Nullable Object> read() {
        List<@Nullable Object> elements = new ArrayList<>();
        position++;
        while (text.charAt(position) != '}') {
            elements.add(text.charAt(position) == '{' ? read() : readElement());
            if (text.charAt(position) == delimiter) {
                position++;
            }
        }
        position++;
        return Collections.unmodifiableList(elements);
    }

    private @Nullable Object readElement() {
        StringBuilder value = new StringBuilder();
        if (text.charAt(position) != '"') {
            while (text.charAt(position) != delimiter && text.charAt(position) != '}') {
                value.append(text.charAt(position++));
            }
            return "NULL".contentEquals(value) ? null : element.apply(value.toString());
        }
        for (position++; text.charAt(position) != '"'; position++) {
            position += text.charAt(position) == '\\' ? 1 : 0;
            value.append(text.charAt(position));
        }
        position++;
        return element.apply(value.toString());
    }
}
