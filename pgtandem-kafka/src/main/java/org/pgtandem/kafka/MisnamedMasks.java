package org.pgtandem.kafka;

import java.util.Collection;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * Detects connector settings that look like masks but have a wrong name. Kafka Connect ignores unknown settings, so the
 * values would be sent unmasked.
 */
public final class MisnamedMasks {
    /**
     * Matches any name that contains "mask", such as Debezium's {@code column.mask.*}, and misspellings of the word.
     */
    private static final Pattern LIKE_A_MASK =
            Pattern.compile("(?i).*mask.*|\\s*([mask]{3,5}|.ask|m.sk|ma.k|mas.)s?\\s*");

    /**
     * Matches the prefixes under which the user or another plugin chooses the names, so that "mask" may be legitimate
     * there.
     */
    private static final Pattern EXEMPT_KEYS = Pattern.compile(
            "(transforms|predicates|option|database|topic\\.creation|config\\.providers|\\w+\\.converter|\\w+\\.override)\\..*");

    private MisnamedMasks() {}

    /** Returns the first setting name that seems to be meant as a mask. */
    public static Optional<String> findFirst(Collection<String> keys) {
        return keys.stream()
                .filter(key -> LIKE_A_MASK.matcher(key).matches()
                        && !EXEMPT_KEYS.matcher(key).matches())
                .findFirst();
    }
}
