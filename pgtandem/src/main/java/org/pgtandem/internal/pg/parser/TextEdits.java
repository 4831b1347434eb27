package org.pgtandem.internal.pg.parser;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/** Collects replacements in one statement's text, and applies them all at once. They must not overlap. */
public final class TextEdits {
    private record Edit(int start, int end, String replacement) {}

    private final SqlText original;
    private final List<Edit> edits = new ArrayList<>();

    public TextEdits(SqlText original) {
        this.original = original;
    }

    /** Replaces the tokens from {@code from} (inclusive) to {@code to} (exclusive). */
    public void replace(int from, int to, String replacement) {
        replaceCharacters(original.token(from).start(), original.token(to - 1).end(), replacement);
    }

    public void replaceCharacters(int start, int end, String replacement) {
        edits.add(new Edit(start, end, replacement));
    }

    public void insertBefore(int index, String text) {
        int start = original.token(index).start();
        replaceCharacters(start, start, text);
    }

    public void insertAfter(int index, String text) {
        int end = original.token(index).end();
        replaceCharacters(end, end, text);
    }

    public SqlText result() {
        if (edits.isEmpty()) {
            return original;
        }
        edits.sort(Comparator.comparingInt(Edit::start).thenComparingInt(Edit::end));
        StringBuilder text = new StringBuilder();
        int copied = 0;
        for (Edit edit : edits) {
            text.append(original.text(), copied, edit.start()).append(edit.replacement());
            copied = edit.end();
        }
        return original.withText(text.append(original.text().substring(copied)).toString());
    }
}
