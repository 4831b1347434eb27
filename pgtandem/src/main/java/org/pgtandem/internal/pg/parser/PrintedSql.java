package org.pgtandem.internal.pg.parser;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * Compares definitions that a server has printed. An object that is created from its printed definition, as by restoring a
 * dump, can be printed in other words than the original:
 *
 * <ul>
 *   <li>{@code BETWEEN} and comparisons of rows leave an AND inside an AND, which the parser then joins.
 *   <li>{@code IN} on a {@code varchar} casts an array, and the parser then casts each element instead.
 *   <li>A constant in a query gets a cast, and then the name of that type as its label.
 * </ul>
 */
public final class PrintedSql {
    /** The labels that a query's column gets from a cast, where they are not the last word of the type as it is printed. */
    private static final Set<String> LABELS_OF_CASTS = Set.of(
            "?column?",
            "bool",
            "bpchar",
            "float4",
            "float8",
            "int2",
            "int4",
            "int8",
            "time",
            "timestamp",
            "timestamptz",
            "varchar");

    /** The alias that the server makes up for a relation whose name a query has twice. */
    private static final Pattern MADE_UP_ALIAS = Pattern.compile("\\.\"?(\\w+)\"? \"?\\1_\\d+\\b");

    private final SqlText text;
    private final List<String> words = new ArrayList<>();

    private PrintedSql(String definition) {
        this.text = SqlText.of(definition);
        write(0, text.size());
    }

    /** Returns a text that is the same for a definition and for that of an object which is created from it. */
    public static String canonical(String definition) {
        return String.join(" ", new PrintedSql(definition).words);
    }

    /** Whether an object that is created from a definition may be printed in other words, now or after a rename. */
    public static boolean mayChangeWords(String definition) {
        PrintedSql printed = new PrintedSql(definition);
        return MADE_UP_ALIAS.matcher(definition).find()
                || !printed.words.equals(IntStream.range(0, printed.text.size())
                        .mapToObj(printed::wordAt)
                        .toList());
    }

    private void write(int from, int to) {
        int index = from;
        while (index < to) {
            if (text.hasAt(index, "(", "array", "[") && endOfArrayCast(index) > 0) {
                index = writeCastElements(index);
            } else if (text.hasAt(index, "(") && continuesItsOperator(index)) {
                write(index + 1, closing(index));
                index = closing(index) + 1;
            } else if (text.hasAt(index, "as") && isLabelOfCast(index + 1)) {
                index += 2;
            } else {
                words.add(wordAt(index++));
            }
        }
    }

    /** Whether a group in parentheses joins its terms with the AND or OR that also stands next to the group. */
    private boolean continuesItsOperator(int open) {
        int close = closing(open);
        return List.of("and", "or").stream()
                .filter(operator -> text.hasAt(open - 1, operator) || text.hasAt(close + 1, operator))
                .anyMatch(operator -> directlyInside(open).anyMatch(index -> text.hasAt(index, operator)));
    }

    /** For {@code (ARRAY[...])::type[]}, returns the index of the last opening bracket. Otherwise returns -1. */
    private int endOfArrayCast(int open) {
        int close = closing(open);
        if (closing(open + 2) != close - 1 || close == open + 4 || !text.hasAt(close + 1, ":", ":")) {
            return -1;
        }
        int index = close + 3;
        while (index < text.size()
                && (text.hasAt(index, ".") || (text.token(index).isName() && isPartOfType(index)))) {
            index++;
        }
        return text.hasAt(index, "[", "]") ? index : -1;
    }

    private boolean isPartOfType(int index) {
        return text.hasAt(index - 1, ":")
                || text.hasAt(index - 1, ".")
                || text.token(index).value().matches("varying|precision|with|without|time|zone");
    }

    private int writeCastElements(int open) {
        int typeEnd = endOfArrayCast(open);
        int close = closing(open + 2);
        words.addAll(List.of(wordAt(open + 1), "["));
        int start = open + 3;
        for (int end : IntStream.concat(
                        directlyInside(open + 2).filter(index -> text.hasAt(index, ",")), IntStream.of(close))
                .toArray()) {
            words.add("(");
            write(start, end);
            words.add(")");
            write(close + 2, typeEnd);
            words.add(wordAt(end));
            start = end + 1;
        }
        return typeEnd + 2;
    }

    private boolean isLabelOfCast(int label) {
        return label >= 2
                && label < text.size()
                && text.token(label).isName()
                && (LABELS_OF_CASTS.contains(text.token(label).value())
                        || (text.token(label)
                                        .value()
                                        .equals(text.token(label - 2).value())
                                && text.hasAt(label - 3, ":")));
    }

    private IntStream directlyInside(int open) {
        int depth = text.token(open).depth() + 1;
        return IntStream.range(open + 1, closing(open))
                .filter(index -> text.token(index).depth() == depth);
    }

    private int closing(int open) {
        return text.closingParenthesis(open);
    }

    private String wordAt(int index) {
        return text.textBetween(index, index + 1);
    }
}
