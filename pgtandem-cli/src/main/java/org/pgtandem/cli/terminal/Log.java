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

/** All that goes to stderr: the library's log and the commands' own remarks, as short lines above any progress bars, or as JSON. One level and one format hold for the whole process. */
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

    public static void showFrom(Level level) {
        threshold = level;
    }

    /** JSON also takes in whatever others print to {@link System#err}. */
    public static void useJson(boolean wanted) {
        json = wanted;
        System.setErr(wanted ? new PrintStream(new LoggedLines(), false, UTF_8) : PLAIN_STDERR);
    }

    static boolean isJson() {
        return json;
    }

    /** Why a command fails. Like a warning or a note, it is shown at any level, and as text it has no time. */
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

    /** A line break and the stack trace with {@code -v}; otherwise nothing. */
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
