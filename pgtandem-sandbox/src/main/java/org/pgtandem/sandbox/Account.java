package org.pgtandem.sandbox;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The operating system user that servers run as. It is the current user, unless that is root, as which PostgreSQL
 * refuses to run.
 */
final class Account {
    static final int CURRENT_UID =
            Integer.parseInt(Programs.run(List.of("id", "-u")).output());
    static final boolean IS_ROOT = CURRENT_UID == 0;

    private static final Optional<String> OTHER_USER = IS_ROOT ? unprivilegedUser() : Optional.empty();

    private Account() {}

    /** Wraps a command so that it runs as the servers' user. */
    static List<String> asServerUser(List<String> command) {
        if (!IS_ROOT) {
            return command;
        }
        String user = otherUser();
        Optional<Path> runuser = Programs.find("runuser")
                .or(() -> Optional.of(Path.of("/usr/sbin/runuser")).filter(Files::isExecutable));
        if (runuser.isPresent()) {
            return Programs.concat(List.of(runuser.get().toString(), "-u", user, "--"), command);
        }
        return List.of("su", "-s", "/bin/sh", user, "-c", Shell.line(command));
    }

    static void giveToServerUser(Path path) throws IOException {
        if (IS_ROOT) {
            Files.setOwner(
                    path, path.getFileSystem().getUserPrincipalLookupService().lookupPrincipalByName(otherUser()));
        }
    }

    private static String otherUser() {
        return OTHER_USER.orElseThrow(() -> new SandboxException(
                "cannot run PostgreSQL as root, and there is no user \"postgres\" or \"nobody\" to run it as"));
    }

    private static Optional<String> unprivilegedUser() {
        return Stream.of("postgres", "nobody")
                .filter(name -> Programs.run(List.of("id", "-u", name)).succeeded())
                .findFirst();
    }
}
