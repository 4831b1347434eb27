package org.pgtandem.kafka;

import java.util.Collection;
import java.util.Optional;
import java.util.regex.Pattern;

/** Connect passes over settings that it does not know, so a mask under a wrong key would let everything through. */
public final class StrayMasks {
    /** Whatever has the word, as Debezium's {@code column.mask.*} do, and the word mistyped. */
    private static final Pattern LIKE_A_MASK =
            Pattern.compile("(?i).*mask.*|\\s*([mask]{3,5}|.ask|m.sk|ma.k|mas.)s?\\s*");

    /** Under these, the user or another plugin chooses the names. */
    private static final Pattern OTHERS_KEYS = Pattern.compile(
            "(transforms|predicates|option|database|topic\\.creation|config\\.providers|\\w+\\.converter|\\w+\\.override)\\..*");

    private StrayMasks() {}

    /** The first key that seems meant as a mask. */
    public static Optional<String> among(Collection<String> keys) {
        return keys.stream()
                .filter(key -> LIKE_A_MASK.matcher(key).matches()
                        && !OTHERS_KEYS.matcher(key).matches())
                .findFirst();
    }
}
