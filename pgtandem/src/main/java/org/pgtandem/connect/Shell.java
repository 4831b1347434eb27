package org.pgtandem.connect;

/** Quoting for the commands that our messages suggest. */
public final class Shell {
    private Shell() {}

    /** The text as one word of a POSIX shell. */
    public static String word(String text) {
        return text.matches("[\\w./:=@,+-]+") ? text : "'" + text.replace("'", "'\\''") + "'";
    }
}
