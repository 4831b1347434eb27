package org.pgtandem.internal.stream;

import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.source.LastCommit;

/**
 * The text that a plugin is given at each flush, and returns at its next start. Plugins store it, so its format must
 * not change. {@link org.pgtandem.output.ResumePosition} is its public form.
 *
 * @param streamId prevents a stream from resuming at the position of another stream, or of a dropped stream of the same
 *     name
 * @param partialSnapshot whether the plugin also holds part of a snapshot that began after the position
 */
public record PositionToken(String streamId, Lsn position, LastCommit lastCommit, boolean partialSnapshot) {
    private static final String VERSION = "1:";
    private static final String PARTIAL_SNAPSHOT = ":cut";
    private static final Pattern FORMAT = Pattern.compile(
            VERSION + "(\\w+):(" + Lsn.PATTERN + "):(" + LastCommit.PATTERN + ")(" + PARTIAL_SNAPSHOT + ")?");

    /**
     * Parses a token, or returns empty if the text is not one. Surrounding white space is ignored, because a file may
     * add a line ending.
     */
    public static Optional<PositionToken> parse(String text) {
        return Optional.of(FORMAT.matcher(text.strip()))
                .filter(Matcher::matches)
                .map(parts -> new PositionToken(
                        parts.group(1),
                        Lsn.parse(parts.group(2)),
                        LastCommit.parse(parts.group(3)),
                        parts.group(4) != null));
    }

    @Override
    public String toString() {
        return VERSION + streamId + ":" + position + ":" + lastCommit + (partialSnapshot ? PARTIAL_SNAPSHOT : "");
    }
}
