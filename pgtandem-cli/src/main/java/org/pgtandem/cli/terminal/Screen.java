package org.pgtandem.cli.terminal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.List;

/**
 * An output stream whose last lines, the footer, can be redrawn in place.
 *
 * <p>Any thread may call these methods. Between calls, the cursor is on the line below the footer. Each call holds this
 * object's monitor and makes a single write that erases the footer, adds any text and redraws the footer, so a log line
 * never appears inside the footer. Without a footer, no control sequence is written.
 */
public final class Screen {
    public static final Screen STDOUT = new Screen(new FileOutputStream(FileDescriptor.out));
    public static final Screen STDERR = new Screen(new FileOutputStream(FileDescriptor.err));

    private static final String UP_AND_ERASE = "\r\033[%dA\033[J";
    // Line wrapping is off while the footer is drawn, because a wrapped line would make the count of lines to erase
    // wrong. Clipping the lines is not enough, since some characters are two columns wide.
    private static final String WRAPPING_OFF = "\033[?7l";
    private static final String WRAPPING_ON = "\033[?7h";

    private final PrintStream stream;
    private List<String> footer = List.of();
    private boolean muted;

    Screen(OutputStream stream) {
        this.stream = new PrintStream(stream, false, UTF_8);
    }

    public synchronized void println(String text) {
        redraw(text + "\n", footer);
    }

    /** Replaces the footer with as much of the lines as fits. */
    public synchronized void showFooter(List<String> lines, Window window) {
        redraw(
                "",
                lines.stream()
                        .flatMap(line -> (line + "\n").lines())
                        .limit(window.rows() - 1)
                        .map(line -> line.substring(0, Math.min(line.length(), window.columns())))
                        .toList());
    }

    synchronized void clearFooter() {
        redraw("", List.of());
    }

    /** Clears the footer, and drops all that is written from now on. */
    public synchronized void mute() {
        clearFooter();
        muted = true;
    }

    /** Returns whether a write has failed, as it does when a pipe's reader has exited. */
    public boolean isBroken() {
        return stream.checkError();
    }

    private void redraw(String text, List<String> newFooter) {
        if (muted) {
            return;
        }
        String erase = footer.isEmpty() ? "" : UP_AND_ERASE.replace("%d", Integer.toString(footer.size()));
        String draw = newFooter.isEmpty() ? "" : WRAPPING_OFF + String.join("\n", newFooter) + "\n" + WRAPPING_ON;
        stream.writeBytes((erase + text + draw).getBytes(UTF_8));
        footer = newFooter;
    }
}
