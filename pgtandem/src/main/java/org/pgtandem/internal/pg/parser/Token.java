package org.pgtandem.internal.pg.parser;

/**
 * One token of SQL text.
 *
 * @param value for a word, its text in lower case; for a quoted name, its text without the quotes
 * @param depth how many parentheses and brackets are open around the token
 */
public record Token(Kind kind, String value, int start, int end, int depth) {
    /** The lexical class of a token. */
    public enum Kind {
        WORD,
        QUOTED_NAME,
        STRING,
        SYMBOL,
        /** A string, quoted name or comment that is still open at the end of the text. */
        UNCLOSED
    }

    /** Returns whether the token is this keyword or symbol. */
    public boolean is(String text) {
        return (kind == Kind.WORD || kind == Kind.SYMBOL) && value.equals(text);
    }

    public boolean isName() {
        return kind == Kind.WORD || kind == Kind.QUOTED_NAME;
    }
}
