package org.pgtandem.cli.terminal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Marker;
import org.slf4j.event.Level;
import org.slf4j.helpers.LegacyAbstractLogger;
import org.slf4j.helpers.MessageFormatter;

/**
 * Writes the library's log and the commands' own messages to stderr, either as short lines above any progress bars or
 * as JSON. The level and the format apply to the whole process.
 */
public final class Log extends LegacyAbstractLogger {
    private static final long serialVersionUID = 1;

    private static volatile Level threshold = Level.INFO;
    private static final PrintStream PLAIN_STDERR = System.err;
    private static volatile boolean json;

    private final transient Predicate<Level> enabled;

    Log(String name, Predicate<Level> enabled) {
        this.enabled = enabled;
        this.name = name;
    }

    public static void setLevel(Level level) {
        threshold = level;
    }

    /** Sets the format. With JSON, anything that other code prints to {@link System#err} also becomes a log entry. */
    public static void useJson(boolean wanted) {
        json = wanted;
        System.setErr(wanted ? new PrintStream(new LoggedLines(), false, UTF_8) : PLAIN_STDERR);
    }

    static boolean isJson() {
        return json;
    }

    /**
     * Prints why a command failed. Like a warning or a note, it is shown at any log level, and has no timestamp in the
     * text format.
     */
    public static void failure(String text, @Nullable Throwable failure) {
        print(Level.ERROR, "error: ", text, failure);
    }

    public static void warning(String text) {
        print(Level.WARN, "warning: ", text, null);
    }

    public static void note(String text) {
        print(Level.INFO, "", text, null);
    }

    private static void print(Level level, String prefix, String text, @Nullable Throwable failure) {
        String trace = traceIfVerbose(failure);
        Screen.STDERR.println(json ? JsonLog.line(level, text, trace) : prefix + text + trace);
    }

    public static boolean isVerbose() {
        return shows(Level.DEBUG);
    }

    /** Returns a line break and the stack trace if {@code -v} is set, and otherwise an empty string. */
    private static String traceIfVerbose(@Nullable Throwable failure) {
        if (failure == null || !isVerbose()) {
            return "";
        }
        StringWriter trace = new StringWriter();
        failure.printStackTrace(new PrintWriter(trace));
        return "\n" + trace.toString().stripTrailing();
    }

    static boolean shows(Level level) {
        return level.toInt() >= threshold.toInt();
    }

    @Override
    protected void handleNormalizedLoggingCall(
            Level level,
            @Nullable Marker marker,
            String pattern,
            Object @Nullable [] arguments,
            @Nullable Throwable failure) {
        String prefix = Instant.now().truncatedTo(ChronoUnit.SECONDS) + " " + level + " ";
        print(level, prefix, MessageFormatter.basicArrayFormat(pattern, arguments), failure);
    }

    @Override
    protected @Nullable String getFullyQualifiedCallerName() {
        return null;
    }

    @Override
    public boolean isTraceEnabled() {
        return enabled.test(Level.TRACE);
    }

    @Override
    public boolean isDebugEnabled() {
        return enabled.test(Level.DEBUG);
    }

    @Override
    public boolean isInfoEnabled() {
        return enabled.test(Level.INFO);
    }

    @Override
    public boolean isWarnEnabled() {
        return enabled.test(Level.WARN);
    }

    @Override
    public boolean isErrorEnabled() {
        return enabled.test(Level.ERROR);
    }
}
