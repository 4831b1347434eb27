package org.pgtandem.cli.terminal;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Marker;
import org.slf4j.event.Level;
import org.slf4j.helpers.LegacyAbstractLogger;
import org.slf4j.helpers.MessageFormatter;

/** Writes the library's log to stderr as short lines, above any progress bars. One level holds for the whole process. */
public final class Log extends LegacyAbstractLogger {
    private static final long serialVersionUID = 1;

    private static volatile Level threshold = Level.INFO;

    Log(String name) {
        this.name = name;
    }

    public static void showFrom(Level level) {
        threshold = level;
    }

    public static boolean isVerbose() {
        return shows(Level.DEBUG);
    }

    /** A line break and the stack trace with {@code -v}; otherwise nothing. */
    public static String traceIfVerbose(@Nullable Throwable failure) {
        if (failure == null || !isVerbose()) {
            return "";
        }
        StringWriter trace = new StringWriter();
        failure.printStackTrace(new PrintWriter(trace));
        return "\n" + trace.toString().stripTrailing();
    }

    private static boolean shows(Level level) {
        return level.toInt() >= threshold.toInt();
    }

    @Override
    protected void handleNormalizedLoggingCall(
            Level level,
            @Nullable Marker marker,
            String pattern,
            Object @Nullable [] arguments,
            @Nullable Throwable failure) {
        Screen.STDERR.println(Instant.now().truncatedTo(ChronoUnit.SECONDS) + " " + level + " "
                + MessageFormatter.basicArrayFormat(pattern, arguments) + traceIfVerbose(failure));
    }

    @Override
    protected @Nullable String getFullyQualifiedCallerName() {
        return null;
    }

    @Override
    public boolean isTraceEnabled() {
        return shows(Level.TRACE);
    }

    @Override
    public boolean isDebugEnabled() {
        return shows(Level.DEBUG);
    }

    @Override
    public boolean isInfoEnabled() {
        return shows(Level.INFO);
    }

    @Override
    public boolean isWarnEnabled() {
        return shows(Level.WARN);
    }

    @Override
    public boolean isErrorEnabled() {
        return shows(Level.ERROR);
    }
}
