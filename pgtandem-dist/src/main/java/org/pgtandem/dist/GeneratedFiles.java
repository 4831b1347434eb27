package org.pgtandem.dist;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.pgtandem.cli.Main;
import picocli.CommandLine.Model.CommandSpec;

/** Writes the generated files of the release archive. */
public final class GeneratedFiles {
    private GeneratedFiles() {}

    /** Generates the files. The arguments are the output folder and pgtandem's version. */
    public static void main(String[] arguments) throws IOException {
        Path top = Path.of(arguments[0]);
        remove(top); // Remove old files, so that a deleted command leaves no man page.
        createFolders(top, arguments[1]);
        writeShared(top.resolve("share"), Main.commandLine().getCommandSpec());
    }

    /**
     * Creates the archive's folders. The assembly plugin writes no entries for the folders of copied files, so tar
     * would create those under the user's umask.
     */
    private static void createFolders(Path top, String version) throws IOException {
        for (String folder : List.of(
                "bin",
                "lib",
                "kafka-connect/pgtandem",
                "maven/org/pgtandem/pgtandem/" + version,
                "maven/org/pgtandem/pgtandem-kafka/" + version,
                "maven/org/pgtandem/pgtandem-parent/" + version)) {
            Files.createDirectories(top.resolve(folder));
        }
    }

    /** Writes the man pages and completions, at the paths where {@code man} and each shell look for them. */
    private static void writeShared(Path share, CommandSpec root) throws IOException {
        write(share.resolve("bash-completion/completions/pgtandem"), BashCompletion.script(root));
        write(share.resolve("zsh/site-functions/_pgtandem"), ZshCompletion.script(root));
        write(share.resolve("fish/vendor_completions.d/pgtandem.fish"), FishCompletion.script(root));
        for (CommandSpec command : Commands.withRoot(root)) {
            write(share.resolve("man/man1/" + ManPage.name(command) + ".1"), ManPage.text(command));
        }
    }

    private static void remove(Path folder) throws IOException {
        try (Stream<Path> paths = Files.walk(Files.createDirectories(folder))) {
            for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
                Files.delete(path);
            }
        }
    }

    private static void write(Path file, String text) throws IOException {
        Files.createDirectories(file.getParent());
        Files.writeString(file, text);
    }
}
