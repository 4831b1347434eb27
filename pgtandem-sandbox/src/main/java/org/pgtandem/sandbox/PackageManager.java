package org.pgtandem.sandbox;

import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The system package managers that can install PostgreSQL. In a package's name, {@code #} is the major version. */
enum PackageManager {
    APT(
            "apt-get",
            "apt-cache show",
            "env DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends",
            "postgresql",
            "postgresql-#"),
    DNF(
            "dnf",
            "dnf info -q",
            "dnf install -q -y",
            "postgresql-server postgresql-contrib",
            "postgresql#-server postgresql#-contrib"),
    ZYPPER(
            "zypper",
            "zypper -n search --match-exact",
            "zypper -n install",
            "postgresql-server postgresql-contrib",
            "postgresql#-server postgresql#-contrib"),
    APK("apk", "apk add --simulate", "apk add", "postgresql postgresql-contrib", "postgresql# postgresql#-contrib"),
    PACMAN("pacman", "pacman -Si", "pacman -S --needed --noconfirm", "postgresql", "postgresql#"),
    HOMEBREW("brew", "brew info", "brew install", "postgresql@" + Version.NEWEST_MAJOR, "postgresql@#");

    private static final String APT_UPDATE = "apt-get update -q";

    private final String program;
    private final String query;
    private final String install;
    private final String defaultPackages;
    private final String versionedPackages;

    PackageManager(String program, String query, String install, String defaultPackages, String versionedPackages) {
        this.program = program;
        this.query = query;
        this.install = install;
        this.defaultPackages = defaultPackages;
        this.versionedPackages = versionedPackages;
    }

    static Optional<PackageManager> ofThisSystem() {
        return Arrays.stream(values())
                .filter(manager -> Programs.find(manager.program).isPresent())
                .findFirst();
    }

    boolean offers(int major) {
        fetchListsIfMissing();
        return hasPackages(packages(major));
    }

    void install(int major) {
        installPackages("PostgreSQL", packages(major));
    }

    void installDefault() {
        installPackages("PostgreSQL", defaultPackages);
    }

    /** Installs the distribution's own server with modules that were built for it. Does nothing except with apt. */
    void installWith(List<ServerModule> modules) {
        if (this != APT) {
            return;
        }
        fetchListsIfMissing();
        Matcher server = Pattern.compile("Depends: (postgresql-\\d+)")
                .matcher(Programs.run(split("apt-cache depends " + defaultPackages))
                        .output());
        if (!server.find()) {
            throw new SandboxException("apt's package lists name no PostgreSQL server");
        }
        List<String> packages = modules.stream()
                .flatMap(module -> module.packagesFor(server.group(1)).stream())
                .toList();
        installPackages("PostgreSQL", server.group(1) + " " + String.join(" ", packages));
    }

    /** Installs a program whose package has the same name in every distribution. */
    void installProgram(String name) {
        installPackages(name, name);
    }

    private void installPackages(String product, String packages) {
        String command = install + " " + packages;
        List<String> commands = privilege()
                .elevate("install " + product, this == APT ? List.of(APT_UPDATE, command) : List.of(command));
        System.err.println("Installing " + product + " with " + program + ", which may also set up a system service:");
        runAll(commands);
    }

    /** Fetches apt's package lists if they are missing. The other package managers fetch theirs automatically. */
    private void fetchListsIfMissing() {
        if (this == APT && !hasPackages(defaultPackages)) {
            List<String> commands = privilege().elevate("fetch apt's package lists", List.of(APT_UPDATE));
            System.err.println("Fetching apt's package lists, to look for PostgreSQL:");
            runAll(commands);
        }
    }

    private String packages(int major) {
        return versionedPackages.replace("#", Integer.toString(major));
    }

    private boolean hasPackages(String packages) {
        Programs.Outcome answer = Programs.run(split(query + " " + packages));
        // apt-cache succeeds with no output for a name that other packages only refer to.
        return answer.succeeded() && !answer.output().isEmpty();
    }

    private Privilege privilege() {
        return this == HOMEBREW ? Privilege.SUFFICIENT : Privilege.ofThisProcess();
    }

    private static void runAll(List<String> commands) {
        commands.forEach(command -> Programs.runShowingOutput(split(command)));
    }

    private static List<String> split(String command) {
        return List.of(command.split(" "));
    }
}
