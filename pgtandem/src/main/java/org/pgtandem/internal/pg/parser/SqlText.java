package org.pgtandem.internal.pg.parser;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** One SQL statement and its tokens. Methods address tokens by index, and -1 means "not found". Immutable. */
public final class SqlText {
    private static final int MAX_SHOWN = 1000;

    /** Matches the word "password", or a URI that contains a password. */
    private static final Pattern PASSWORD = Pattern.compile("(?i)password|://[^\\s:/]*+:[^\\s@]{0,2000}+@");

    private final String text;
    private final List<Token> tokens = new ArrayList<>();
    private final boolean backslashEscapes;

    public SqlText(String text, boolean backslashEscapes) {
        this.text = text;
        this.backslashEscapes = backslashEscapes;
        Lexer lexer = new Lexer(text, backslashEscapes);
        for (Token token = lexer.next(); token != null; token = lexer.next()) {
            tokens.add(token);
        }
    }

    /** Tokenizes a statement that pg_dump or we wrote, for which {@code standard_conforming_strings} is on. */
    public static SqlText of(String text) {
        return new SqlText(text, false);
    }

    public String text() {
        return text;
    }

    public int size() {
        return tokens.size();
    }

    public Token token(int tokenIndex) {
        return tokens.get(tokenIndex);
    }

    /** Returns whether a backslash is an escape in plain strings too, and not only in {@code E'...'}. */
    public boolean backslashEscapes() {
        return backslashEscapes;
    }

    /** Returns the index of the parenthesis that closes the given one, or the last index if it is not closed. */
    public int closingParenthesis(int open) {
        return IntStream.range(open + 1, size())
                .filter(tokenIndex -> token(tokenIndex).depth() == token(open).depth())
                .findFirst()
                .orElse(size() - 1);
    }

    /** Returns whether these keywords or symbols follow each other from an index on. */
    public boolean hasAt(int tokenIndex, String... words) {
        return tokenIndex >= 0
                && tokenIndex + words.length <= size()
                && IntStream.range(0, words.length)
                        .allMatch(index -> token(tokenIndex + index).is(words[index]));
    }

    /** Returns every index at which these keywords begin, outside parentheses and not after a dot. */
    public IntStream findAll(String... words) {
        return IntStream.range(0, size())
                .filter(tokenIndex ->
                        token(tokenIndex).depth() == 0 && hasAt(tokenIndex, words) && !hasAt(tokenIndex - 1, "."));
    }

    public int find(String... words) {
        return findAll(words).findFirst().orElse(-1);
    }

    public boolean contains(String... words) {
        return find(words) >= 0;
    }

    /** Returns every word and quoted name. */
    public Set<String> names() {
        return tokens.stream().filter(Token::isName).map(Token::value).collect(toSet());
    }

    /** Returns the parts of the dotted name that begins at an index. A name of n parts takes 2n - 1 tokens. */
    public List<String> nameAt(int tokenIndex) {
        List<String> parts = new ArrayList<>();
        for (int next = tokenIndex; next < size() && token(next).isName(); next += 2) {
            parts.add(token(next).value());
            if (!hasAt(next + 1, ".")) {
                break;
            }
        }
        return parts;
    }

    /** Returns the text of the tokens from {@code from} (inclusive) to {@code to} (exclusive). */
    public String textBetween(int from, int to) {
        return text.substring(token(from).start(), token(to - 1).end());
    }

    /** Returns the tokens from {@code from} (inclusive) to {@code to} (exclusive) as a statement of their own. */
    public SqlText part(int from, int to) {
        return withText(textBetween(from, to));
    }

    /** Splits the tokens from an index to the end at the commas outside parentheses. */
    public List<SqlText> listFrom(int first) {
        List<SqlText> parts = new ArrayList<>();
        int start = first;
        for (int end : IntStream.concat(findAll(","), IntStream.of(size())).toArray()) {
            parts.add(part(start, end));
            start = end + 1;
        }
        return parts;
    }

    /** Tokenizes other text under the same escape rules. */
    public SqlText withText(String other) {
        return new SqlText(other, backslashEscapes);
    }

    /**
     * Returns this statement with other text for the tokens from {@code from} (inclusive) to {@code to} (exclusive).
     */
    public SqlText replacing(int from, int to, String replacement) {
        int start = from < size() ? token(from).start() : token(size() - 1).end();
        int end = to > from ? token(to - 1).end() : start;
        return withText(text.substring(0, start) + " " + replacement + " " + text.substring(end));
    }

    /** Returns the statement for a message. It is truncated, and its strings are hidden if one might be a password. */
    @Override
    public String toString() {
        boolean secret = contains("options") || PASSWORD.matcher(text).find();
        StringBuilder shown = new StringBuilder();
        for (int tokenIndex = 0; tokenIndex < size() && shown.length() <= MAX_SHOWN; tokenIndex++) {
            shown.append(
                            tokenIndex > 0
                                            && token(tokenIndex).start()
                                                    > token(tokenIndex - 1).end()
                                    ? " "
                                    : "")
                    .append(
                            secret && token(tokenIndex).kind() == Token.Kind.STRING
                                    ? "'...'"
                                    : textBetween(tokenIndex, tokenIndex + 1));
        }
        return shown.length() > MAX_SHOWN ? shown.substring(0, MAX_SHOWN) + "..." : shown.toString();
    }
}
