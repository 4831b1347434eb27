package org.pgtandem.internal.util;

/** Quoting for the commands that our messages suggest. */
public final class ShellQuoting {
    private ShellQuoting() {}

    /** Returns the text as one word of a POSIX shell, quoted if necessary. */
    public static String quote(String text) {
        return text.matches("[\\w./:=@,+-]+") ? text : "'" + text.replace("'", "'\\''") + "'";
    }
}
