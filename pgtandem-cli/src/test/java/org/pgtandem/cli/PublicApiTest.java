package org.pgtandem.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.URISyntaxException;
import java.nio.file.Path;
import java.util.spi.ToolProvider;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.kafka.KafkaOutput;

/** The CLI and the Kafka module run on the class path, where the library's module does not hide its internals. */
class PublicApiTest {
    @ParameterizedTest
    @ValueSource(classes = {Main.class, KafkaOutput.class})
    void aModuleUsesOnlyTheLibrarysPublicApi(Class<?> inModule) throws URISyntaxException {
        Path classes = Path.of(
                inModule.getProtectionDomain().getCodeSource().getLocation().toURI());
        StringWriter output = new StringWriter();
        PrintWriter writer = new PrintWriter(output, true);

        int status =
                ToolProvider.findFirst("jdeps").orElseThrow().run(writer, writer, "-verbose:class", classes.toString());

        assertThat(status).as(output::toString).isZero();
        assertThat(output.toString().lines())
                .anyMatch(dependency -> dependency.contains("org.pgtandem.model.PgtandemException"))
                .filteredOn(dependency -> dependency.contains("org.pgtandem.internal."))
                .isEmpty();
    }
}
