package org.pgtandem.internal.pg.parser;

/**
 * A piece of SQL text.
 *
 * @param value for a word, in lower case; for a quoted name, without its quotes
 * @param depth how many parentheses and brackets are open around it
 */
public record Token(Kind kind, String value, int start, int end, int depth) {
    /** What it is. */
    public enum Kind {
        WORD,
        QUOTED_NAME,
        STRING,
        SYMBOL,
        /** A string, name or comment that the text ends in. */
        UNCLOSED
    }

    /** Whether it is this keyword or symbol. */
    public boolean is(String text) {
        return (kind == Kind.WORD || kind == Kind.SYMBOL) && value.equals(text);
    }

    public boolean isName() {
        return kind == Kind.WORD || kind == Kind.QUOTED_NAME;
    }
}
