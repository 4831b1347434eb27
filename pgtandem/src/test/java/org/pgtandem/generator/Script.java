package org.pgtandem.generator;

import java.util.List;
import java.util.stream.Collectors;

/** What happens to two databases and the run between them. Its text can be read back. */
record Script(String sourceVersion, String targetVersion, List<Step> steps) {
    static final Step WITHOUT_TRIGGERS = Step.Verb.SET.with("triggers", "off");

    Script {
        steps = List.copyOf(steps);
    }

    static Script parse(String text) {
        List<String> lines = text.lines()
                .filter(line -> !line.isBlank() && !line.startsWith("#"))
                .toList();
        String[] versions = lines.isEmpty() ? new String[0] : lines.get(0).split(" ", -1);
        if (versions.length != 3 || !versions[0].equals("versions")) {
            throw new IllegalArgumentException("a script begins with a line such as: versions 13 18");
        }
        return new Script(
                versions[1],
                versions[2],
                lines.stream().skip(1).map(Step::parse).toList());
    }

    /** Whether pgtandem's role on the source is a superuser, and so installs event triggers. */
    boolean hasTriggers() {
        return !steps.contains(WITHOUT_TRIGGERS);
    }

    Script with(List<Step> others) {
        return new Script(sourceVersion, targetVersion, others);
    }

    @Override
    public String toString() {
        return "versions " + sourceVersion + " " + targetVersion + "\n"
                + steps.stream().map(step -> step + "\n").collect(Collectors.joining());
    }
}
