package org.pgtandem.internal.pg.parser;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** One statement, as its tokens. Places are indexes among those; -1 is nowhere. Immutable. */
public final class SqlText {
    private static final int MOST_SHOWN = 1000;

    /** The word, or a URI that has one. */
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

    /** One of pg_dump's statements, or of ours. */
    public static SqlText of(String text) {
        return new SqlText(text, false);
    }

    public String text() {
        return text;
    }

    public int size() {
        return tokens.size();
    }

    public Token token(int place) {
        return tokens.get(place);
    }

    /** Whether a backslash escapes in its plain strings too. */
    public boolean backslashEscapes() {
        return backslashEscapes;
    }

    /** The place of the parenthesis that closes the one at a place, or else the last place. */
    public int closing(int open) {
        return IntStream.range(open + 1, size())
                .filter(place -> token(place).depth() == token(open).depth())
                .findFirst()
                .orElse(size() - 1);
    }

    /** Whether these keywords or symbols stand at a place. */
    public boolean has(int place, String... words) {
        return place >= 0
                && place + words.length <= size()
                && IntStream.range(0, words.length)
                        .allMatch(index -> token(place + index).is(words[index]));
    }

    /** Every place, outside parentheses, at which these keywords stand. */
    public IntStream places(String... words) {
        return IntStream.range(0, size())
                .filter(place -> token(place).depth() == 0 && has(place, words) && !has(place - 1, "."));
    }

    public int find(String... words) {
        return places(words).findFirst().orElse(-1);
    }

    public boolean contains(String... words) {
        return find(words) >= 0;
    }

    /** Every word and quoted name. */
    public Set<String> names() {
        return tokens.stream().filter(Token::isName).map(Token::value).collect(toSet());
    }

    /** The parts of the dotted name that begins at a place; it takes one token less than twice their number. */
    public List<String> nameAt(int place) {
        List<String> parts = new ArrayList<>();
        for (int next = place; next < size() && token(next).isName(); next += 2) {
            parts.add(token(next).value());
            if (!has(next + 1, ".")) {
                break;
            }
        }
        return parts;
    }

    /** The text of the tokens from one place to just before another. */
    public String between(int from, int to) {
        return text.substring(token(from).start(), token(to - 1).end());
    }

    /** The tokens from one place to just before another, as a statement of their own. */
    public SqlText part(int from, int to) {
        return with(between(from, to));
    }

    /** What stands between the commas outside parentheses, from a place to the end. */
    public List<SqlText> listFrom(int first) {
        List<SqlText> parts = new ArrayList<>();
        int start = first;
        for (int end : IntStream.concat(places(","), IntStream.of(size())).toArray()) {
            parts.add(part(start, end));
            start = end + 1;
        }
        return parts;
    }

    /** Other text, which is read under the same rules. */
    public SqlText with(String other) {
        return new SqlText(other, backslashEscapes);
    }

    /** This statement, with other text for the tokens from one place to just before another. */
    public SqlText replacing(int from, int to, String replacement) {
        int start = from < size() ? token(from).start() : token(size() - 1).end();
        int end = to > from ? token(to - 1).end() : start;
        return with(text.substring(0, start) + " " + replacement + " " + text.substring(end));
    }

    /** For a message: cut short, and without its strings if one might be a password. */
    @Override
    public String toString() {
        boolean secret = contains("options") || PASSWORD.matcher(text).find();
        StringBuilder shown = new StringBuilder();
        for (int place = 0; place < size() && shown.length() <= MOST_SHOWN; place++) {
            shown.append(place > 0 && token(place).start() > token(place - 1).end() ? " " : "")
                    .append(secret && token(place).kind() == Token.Kind.STRING ? "'...'" : between(place, place + 1));
        }
        return shown.length() > MOST_SHOWN ? shown.substring(0, MOST_SHOWN) + "..." : shown.toString();
    }
}
