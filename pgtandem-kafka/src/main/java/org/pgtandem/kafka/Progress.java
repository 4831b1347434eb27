package org.pgtandem.kafka;

import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.output.ResumePosition;

/**
 * Describes how far a stream's committed records reach. It is committed in the same Kafka transaction as those records.
 *
 * @param position the position of the last flush
 * @param nextNumber the number of the next record
 * @param mark the last event, if the records reach beyond the position
 * @param partialSnapshot whether the records may include part of a snapshot that the position does not cover
 * @param suffixedTopics the value of {@link TopicNames#suffixed}
 */
record Progress(
        String format,
        String position,
        long nextNumber,
        Optional<DuplicateDetector.Mark> mark,
        boolean partialSnapshot,
        Set<String> suffixedTopics) {
    private static final String VERSION = "1";

    /**
     * Parses stored fields.
     *
     * @param location where the fields were stored, for error messages
     */
    static Progress of(Map<String, ?> fields, String location) {
        if (!VERSION.equals(String.valueOf(fields.get("version")))) {
            throw unreadable(location);
        }
        try {
            return new Progress(
                    String.valueOf(fields.get("format")),
                    ResumePosition.parse(String.valueOf(fields.get("position"))).toString(),
                    Long.parseLong(String.valueOf(fields.get("number"))),
                    Optional.ofNullable(fields.get("mark")).map(text -> DuplicateDetector.Mark.parse(text.toString())),
                    "true".equals(String.valueOf(fields.get("cut_snapshot"))),
                    Optional.ofNullable(fields.get("suffixed_topics"))
                            .map(names -> Set.of(names.toString().split(",", -1)))
                            .orElse(Set.of()));
        } catch (IllegalArgumentException damaged) {
            throw unreadable(location);
        }
    }

    ResumePosition resumePosition() {
        return ResumePosition.parse(position);
    }

    Map<String, String> fields() {
        Map<String, String> fields = new TreeMap<>(Map.of(
                "version", VERSION,
                "format", format,
                "position", position,
                "number", Long.toString(nextNumber),
                "cut_snapshot", Boolean.toString(partialSnapshot)));
        mark.ifPresent(last -> fields.put("mark", last.text()));
        if (!suffixedTopics.isEmpty()) {
            fields.put("suffixed_topics", String.join(",", new TreeSet<>(suffixedTopics)));
        }
        return fields;
    }

    static PgtandemException unreadable(String location) {
        return PgtandemException.refused(
                "the position in " + location + " is damaged, or was written by a later release",
                "This release knows version " + VERSION + ".",
                "Use the release that wrote it, or start a new stream.");
    }
}
