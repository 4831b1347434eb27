package org.pgtandem.internal.stream;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.TreeSet;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.runtime.RunCounters;
import org.pgtandem.internal.source.LastCommit;
import org.pgtandem.internal.stream.destination.Destination;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.PluginContext;

/**
 * Calls the plugin, and wraps its exceptions in {@link PluginFailure} so that they are never mistaken for ours. It also
 * decides when a flush is due, and tracks which flushed bytes the output's consumer has read.
 */
final class PluginInvoker {
    private static final long MAX_WAIT_NANOS = 1_000_000_000;

    /** A call of one of the plugin's methods. */
    interface Call {
        void invoke(OutputPlugin plugin) throws IOException;
    }

    /** A position, with the last commit before it, which identifies the WAL history that the position belongs to. */
    record ResumePoint(Lsn position, LastCommit lastCommit) {
        static ResumePoint startingAt(Lsn position) {
            return new ResumePoint(position, LastCommit.none(position));
        }
    }

    /** A flushed position, and the number of bytes that had been sent to the output by then. */
    private record Flushed(Lsn position, long bytes) {}

    private final Destination plugin;
    private final Deque<Flushed> unreadFlushes = new ArrayDeque<>();
    private final long delayNanos;
    private final RunCounters counters = new RunCounters();
    private long bytesRead;
    private boolean unflushed;
    private long firstUnflushedAt;
    private long flushedAt = System.nanoTime();

    PluginInvoker(Destination plugin) {
        this.plugin = plugin;
        this.delayNanos = plugin.flushDelay().toNanos();
    }

    static String token(String id, ResumePoint point) {
        return new PositionToken(id, point.position(), point.lastCommit(), false).toString();
    }

    /** Parses a position token. Returns empty if the token is damaged or belongs to another stream. */
    static Optional<ResumePoint> parseToken(String token, String id) {
        return PositionToken.parse(token)
                .filter(parsed -> parsed.streamId().equals(id))
                .map(parsed -> new ResumePoint(parsed.position(), parsed.lastCommit()));
    }

    Optional<String> start(PluginContext context) {
        List<String> unknown = context.options().keySet().stream()
                .filter(name -> !plugin.optionNames().contains(name))
                .sorted()
                .toList();
        if (!unknown.isEmpty()) {
            throw PgtandemException.refused(
                    "format " + plugin.name() + " has no option " + Lists.abbreviate(unknown),
                    null,
                    plugin.optionNames().isEmpty()
                            ? "It takes none."
                            : "It takes " + String.join(", ", new TreeSet<>(plugin.optionNames())) + ".");
        }
        List<String> stored = new ArrayList<>();
        call(started -> started.start(context).ifPresent(stored::add));
        return stored.stream().findFirst();
    }

    boolean wantsSchema() {
        return plugin.wantsSchema();
    }

    /** Returns the counters, which the callers of {@link #send} update themselves. */
    RunCounters counters() {
        return counters;
    }

    void send(Call event) {
        if (!unflushed) {
            unflushed = true;
            firstUnflushedAt = System.nanoTime();
        }
        call(event);
    }

    /**
     * Returns whether the plugin should be flushed now.
     *
     * @param idle whether no more events are waiting
     */
    boolean isFlushDue(boolean idle) {
        long now = System.nanoTime();
        return unflushed
                ? now - firstUnflushedAt >= (idle ? delayNanos : delayNanos + MAX_WAIT_NANOS)
                : now - flushedAt >= MAX_WAIT_NANOS;
    }

    void flush(String id, ResumePoint point) {
        call(flushed -> flushed.flush(token(id, point)));
        unflushed = false;
        flushedAt = System.nanoTime();
        if (!unreadFlushes.isEmpty() && unreadFlushes.getLast().bytes() == plugin.bytesSent()) {
            unreadFlushes.removeLast();
        }
        unreadFlushes.add(new Flushed(point.position(), plugin.bytesSent()));
    }

    /**
     * Returns the last flushed position whose bytes the output's consumer has read, or empty if there is no new one
     * since the previous call.
     */
    Optional<Lsn> pollReadPosition() {
        if (!unreadFlushes.isEmpty() && unreadFlushes.getLast().bytes() > bytesRead) {
            call(unused -> bytesRead = Math.max(bytesRead, plugin.bytesRead()));
        }
        Optional<Lsn> readPosition = Optional.empty();
        while (!unreadFlushes.isEmpty() && unreadFlushes.getFirst().bytes() <= bytesRead) {
            readPosition = Optional.of(unreadFlushes.removeFirst().position());
        }
        return readPosition;
    }

    /** Returns how many flushed bytes the consumer had not read at the last {@link #pollReadPosition}. */
    long bytesUnread() {
        return unreadFlushes.isEmpty() ? 0 : unreadFlushes.getLast().bytes() - bytesRead;
    }

    void close() {
        call(OutputPlugin::close);
    }

    private void call(Call call) {
        try {
            call.invoke(plugin);
        } catch (IOException | RuntimeException failure) {
            throw new PluginFailure(plugin.name(), failure);
        }
    }
}
