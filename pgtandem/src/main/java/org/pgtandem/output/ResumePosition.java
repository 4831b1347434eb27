package org.pgtandem.output;

import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.stream.PositionToken;

/**
 * The position that {@link OutputPlugin#flush} is given, for a plugin that needs to look into it. A plugin that only
 * stores the text and returns it from {@link OutputPlugin#start} has no need of this class. It is immutable.
 */
public final class ResumePosition {
    private final PositionToken token;

    private ResumePosition(PositionToken token) {
        this.token = token;
    }

    /**
     * Reads the text that {@link OutputPlugin#flush} was given, or that {@link #toString} returned.
     *
     * @throws IllegalArgumentException if the text is damaged, or is in the format of a later release
     */
    public static ResumePosition parse(String text) {
        return new ResumePosition(PositionToken.parse(text)
                .orElseThrow(() -> new IllegalArgumentException("the text is not a position of a stream")));
    }

    /** The stream that it belongs to, as in {@link PluginContext#streamId}. No other stream can resume from it. */
    public String streamId() {
        return token.streamId();
    }

    /** Where the stream resumes: all transactions that committed before this point have been delivered. */
    public WalPosition walPosition() {
        return new WalPosition(token.position().value());
    }

    /**
     * The same position, for a plugin that holds existing rows which came after it and cannot discard them, such as a log
     * that has published them. If {@link OutputPlugin#start} returns this, a {@link Truncation} precedes the existing
     * rows that come again. Since they can come in any later run, return this form at every later start too.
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

    /** The text to store, and to return from {@link OutputPlugin#start}. */
    @Override
    public String toString() {
        return token.toString();
    }
}
