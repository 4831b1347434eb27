package org.pgtandem.internal.pg.parser;

import java.util.function.IntPredicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Splits SQL text into tokens. It understands only quotes, comments and parentheses, not the grammar. */
final class Lexer {
    private static final Pattern DOLLAR_QUOTE =
            Pattern.compile("\\$([A-Za-z_\\x{80}-\\x{10FFFF}][\\w\\x{80}-\\x{10FFFF}]*+)?\\$");

    /**
     * Matches the gap before the next part of a string that continues after a line break. That part follows the escape
     * rules of the first.
     */
    private static final Pattern CONTINUATION =
            Pattern.compile("[ \\t\\f]*+(--[^\\r\\n]*+)?[\\r\\n](\\s++|--[^\\r\\n]*+[\\r\\n])*+'");

    private final CharSequence text;
    private final boolean backslashEscapes;
    private int position;
    private int depth;

    /** @param backslashEscapes whether standard_conforming_strings is off */
    Lexer(CharSequence text, boolean backslashEscapes) {
        this.text = text;
        this.backslashEscapes = backslashEscapes;
    }

    /** Returns the next token, or null at the end of the text. */
    @Nullable
    Token next() {
        while (position < text.length()) {
            int start = position;
            if (text.charAt(position) <= ' ') {
                position++;
            } else if (isAt("--")) {
                skipWhile(character -> character != '\n' && character != '\r');
            } else if (!isAt("/*")) {
                return read(start);
            } else if (!skipComment()) {
                return token(Token.Kind.UNCLOSED, "", start);
            }
        }
        return null;
    }

    private Token read(int start) {
        char first = text.charAt(start);
        if (first == '\'' || isAt("e'") || isAt("E'")) {
            position += first == '\'' ? 1 : 2;
            return token(
                    skipString(backslashEscapes || first != '\'') ? Token.Kind.STRING : Token.Kind.UNCLOSED, "", start);
        }
        if (first == '"') {
            position++;
            return skipQuoted('"', false)
                    ? token(
                            Token.Kind.QUOTED_NAME,
                            textOf(start + 1, position - 1).replace("\"\"", "\""),
                            start)
                    : token(Token.Kind.UNCLOSED, "", start);
        }
        if (first == '$') {
            return readDollar(start);
        }
        if (isWordCharacter(first)) {
            skipWhile(character -> isWordCharacter(character) || character == '$');
            return token(Token.Kind.WORD, fold(textOf(start, position)), start);
        }
        position++;
        depth -= first == ')' || first == ']' ? 1 : 0;
        Token symbol = token(Token.Kind.SYMBOL, String.valueOf(first), start);
        depth += first == '(' || first == '[' ? 1 : 0;
        return symbol;
    }

    private Token readDollar(int start) {
        Matcher quote = DOLLAR_QUOTE.matcher(text).region(start, text.length());
        if (!quote.lookingAt()) {
            position++;
            return token(Token.Kind.SYMBOL, "$", start);
        }
        String closing = quote.group();
        for (position = quote.end(); position < text.length(); position++) {
            if (isAt(closing)) {
                position += closing.length();
                return token(Token.Kind.STRING, "", start);
            }
        }
        return token(Token.Kind.UNCLOSED, "", start);
    }

    private boolean skipString(boolean escapes) {
        while (skipQuoted('\'', escapes)) {
            Matcher more = CONTINUATION.matcher(text).region(position, text.length());
            if (!more.lookingAt()) {
                return true;
            }
            position = more.end();
        }
        return false;
    }

    private boolean skipQuoted(char quote, boolean escapes) {
        while (position < text.length()) {
            char character = text.charAt(position++);
            if ((escapes && character == '\\')
                    || (character == quote && position < text.length() && text.charAt(position) == quote)) {
                position = Math.min(text.length(), position + 1);
            } else if (character == quote) {
                return true;
            }
        }
        return false;
    }

    private boolean skipComment() {
        int open = 0;
        do {
            int change = isAt("/*") ? 1 : isAt("*/") ? -1 : 0;
            open += change;
            position += change == 0 ? 1 : 2;
        } while (open > 0 && position < text.length());
        return open == 0;
    }

    private void skipWhile(IntPredicate test) {
        while (position < text.length() && test.test(text.charAt(position))) {
            position++;
        }
    }

    private boolean isAt(String expected) {
        if (expected.length() > text.length() - position) {
            return false;
        }
        for (int index = 0; index < expected.length(); index++) {
            if (text.charAt(position + index) != expected.charAt(index)) {
                return false;
            }
        }
        return true;
    }

    private String textOf(int start, int end) {
        return text.subSequence(start, end).toString();
    }

    private Token token(Token.Kind kind, String value, int start) {
        return new Token(kind, value, start, position, depth);
    }

    private static boolean isWordCharacter(int character) {
        return character >= 0x80 || character == '_' || Character.isLetterOrDigit(character);
    }

    /** Converts to lower case as the server does, which changes only ASCII letters. */
    private static String fold(String word) {
        StringBuilder folded = new StringBuilder();
        word.chars()
                .forEach(character ->
                        folded.append((char) (character < 0x80 ? Character.toLowerCase(character) : character)));
        return folded.toString();
    }
}
