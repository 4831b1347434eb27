package org.pgtandem.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.util.Objects;
import picocli.CommandLine.IVersionProvider;

/** What {@code --version} prints. The build writes the version into a resource. */
final class VersionText implements IVersionProvider {
    @Override
    public String[] getVersion() throws IOException {
        try (InputStream version = Objects.requireNonNull(VersionText.class.getResourceAsStream("version.txt"))) {
            return new String[] {"pgtandem " + new String(version.readAllBytes(), UTF_8).strip()};
        }
    }
}
