package org.pgtandem.generator;

import java.util.List;
import java.util.Random;

/** Makes the random choices for one seed. */
record Dice(Random random) {
    boolean chance(int percent) {
        return random.nextInt(100) < percent;
    }

    /** Both bounds are included. */
    int between(int low, int high) {
        return low + random.nextInt(high - low + 1);
    }

    <T> T among(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    String oneOf(String... choices) {
        return among(List.of(choices));
    }
}
