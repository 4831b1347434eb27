package org.pgtandem.internal.pg;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Parses the server's text form of an array with any number of dimensions. */
public final class ArrayText {
    private final String text;
    private final char delimiter;
    private final Function<String, Object> element;
    private int position;

    private ArrayText(String text, char delimiter, Function<String, Object> element) {
        this.text = text;
        this.delimiter = delimiter;
        this.element = element;
        this.position = text.indexOf('{');
    }

    /**
     * Returns the elements, with a nested list for each further dimension.
     *
     * @param delimiter {@code typdelim} of the elements' type
     * @param element converts the text of an element that is not NULL
     */
    public static List<@Nullable Object> parse(String text, char delimiter, Function<String, Object> element) {
        return new ArrayText(text, delimiter, element).read();
    }

    /** Returns the elements of a {@code text[]} of one dimension. */
    public static List<Optional<String>> strings(String text) {
        return strings(text, ',');
    }

    /** Returns the one element of an array of any type. The type's delimiter may not be a comma, as for box. */
    public static Optional<String> onlyElement(String text) {
        return strings(text, '\0').get(0);
    }

    private static List<Optional<String>> strings(String text, char delimiter) {
        List<Optional<String>> strings = new ArrayList<>();
        for (Object element : parse(text, delimiter, each -> each)) {
            strings.add(Optional.ofNullable((String) element));
        }
        return strings;
    }

    private List<@Nullable Object> read() {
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
