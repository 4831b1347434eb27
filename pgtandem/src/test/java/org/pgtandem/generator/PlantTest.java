package org.pgtandem.generator;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The generator's checks detect planted faults. {@code bin/soak --planted} shows that random scripts find them too. */
class PlantTest {
    @ParameterizedTest
    @CsvSource({"HAND_OFF, ROWS", "LOST_TOAST_MARKER, ROWS", "LATE_SEQUENCES, SEQUENCE_BEHIND"})
    void aPlantedFaultIsCaught(Plant plant, Divergence.Kind kind, @TempDir Path folder) throws IOException {
        ScriptServers faulty = ScriptServers.shared().patchedBy(plant.compileInto(folder));
        assertThat(faulty.play(Script.parse(ScriptPlayer.resource(plant + ".script")), new Tally()))
                .hasValueSatisfying(failure ->
                        assertThat(failure.divergence().kind).as("%s", failure).isEqualTo(kind));
    }

    /** Catching it takes a crash at the right moment, so this only checks that it still compiles. */
    @Test
    void anEarlyConfirmationCanStillBePlanted(@TempDir Path folder) throws IOException {
        assertThat(Plant.EARLY_CONFIRMATION
                        .compileInto(folder)
                        .resolve("org/pgtandem/internal/subscription/apply/Checkpointer.class"))
                .exists();
    }
}
