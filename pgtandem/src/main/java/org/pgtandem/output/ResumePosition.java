package org.pgtandem.output;

import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.stream.PositionToken;

/**
 * The parsed form of the position that {@link OutputPlugin#flush} receives. A plugin that only stores the text and
 * returns it from {@link OutputPlugin#start} does not need this class. Instances are immutable.
 */
public final class ResumePosition {
    private final PositionToken token;

    private ResumePosition(PositionToken token) {
        this.token = token;
    }

    /**
     * Parses text that {@link OutputPlugin#flush} received, or that {@link #toString} returned.
     *
     * @throws IllegalArgumentException if the text is damaged, or is in the format of a later release
     */
    public static ResumePosition parse(String text) {
        return new ResumePosition(PositionToken.parse(text)
                .orElseThrow(() -> new IllegalArgumentException("the text is not a position of a stream")));
    }

    /**
     * Returns the id of the stream, as in {@link PluginContext#streamId}. No other stream can resume from this
     * position.
     */
    public String streamId() {
        return token.streamId();
    }

    /** Returns the LSN at which the stream resumes. All transactions that committed before it have been delivered. */
    public WalPosition walPosition() {
        return new WalPosition(token.position().value());
    }

    /**
     * Returns this position, marked as being followed by part of a snapshot. It is for a plugin that received existing
     * rows after the position and cannot discard them, for example because it has published them to a log. If
     * {@link OutputPlugin#start} returns the marked position, a {@link Truncation} precedes the existing rows that are
     * delivered again. That can happen in any later run, so return a marked position at every later start too.
     */
    public ResumePosition withPartialSnapshot() {
        return new ResumePosition(new PositionToken(token.streamId(), token.position(), token.lastCommit(), true));
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof ResumePosition position && token.equals(position.token);
    }

    @Override
    public int hashCode() {
        return token.hashCode();
    }

    /** Returns the text to store, and to return from {@link OutputPlugin#start}. */
    @Override
    public String toString() {
        return token.toString();
    }
}
