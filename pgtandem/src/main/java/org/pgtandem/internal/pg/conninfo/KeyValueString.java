package org.pgtandem.internal.pg.conninfo;

import java.util.EnumMap;
import java.util.Map;

/** Reads the form {@code host=db user='the owner'}. */
final class KeyValueString {
    private final String text;
    private int position;

    private KeyValueString(String text) {
        this.text = text;
    }

    static Map<ConnectionKeyword, String> parse(String text) {
        return new KeyValueString(text).pairs();
    }

    private Map<ConnectionKeyword, String> pairs() {
        Map<ConnectionKeyword, String> values = new EnumMap<>(ConnectionKeyword.class);
        while (skipSpace()) {
            String name = name();
            ConnectionKeyword keyword = ConnectionKeyword.named(name)
                    .orElseThrow(() -> ConnectionKeyword.unknown(
                            name,
                            values.containsKey(ConnectionKeyword.PASSWORD)
                                    || values.containsKey(ConnectionKeyword.SSLPASSWORD)));
            values.put(keyword, skipSpace() && take('\'') ? quotedValue(keyword) : bareValue());
        }
        return values;
    }

    private String name() {
        int start = position;
        while (!atEndOfWord() && text.charAt(position) != '=') {
            position++;
        }
        String name = text.substring(start, position);
        if (!skipSpace() || !take('=')) {
            throw new InvalidSettingException(
                    "the word at character %d has no \"=\" after it".formatted(start + 1),
                    "Write key=value pairs, and put a value that has spaces in single quotes.");
        }
        return name;
    }

    private String bareValue() {
        StringBuilder value = new StringBuilder();
        while (!atEndOfWord()) {
            copyCharacter(value);
        }
        return value.toString();
    }

    private String quotedValue(ConnectionKeyword keyword) {
        StringBuilder value = new StringBuilder();
        while (position < text.length()) {
            if (take('\'')) {
                return value.toString();
            }
            copyCharacter(value);
        }
        throw new InvalidSettingException(
                "the value of %s has no closing quote".formatted(keyword),
                "Close the quote. Inside a value, write a quote as \\' and a backslash as \\\\.");
    }

    private void copyCharacter(StringBuilder value) {
        take('\\');
        if (position < text.length()) {
            value.append(text.charAt(position++));
        }
    }

    private boolean take(char expected) {
        boolean found = position < text.length() && text.charAt(position) == expected;
        if (found) {
            position++;
        }
        return found;
    }

    /** Skips white space, and returns whether any text is left. */
    private boolean skipSpace() {
        while (position < text.length() && atEndOfWord()) {
            position++;
        }
        return position < text.length();
    }

    private boolean atEndOfWord() {
        return position == text.length() || " \t\n\r\f\013".indexOf(text.charAt(position)) >= 0;
    }
}
