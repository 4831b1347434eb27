package org.pgtandem.dist;

import java.util.List;
import java.util.ServiceLoader;
import org.pgtandem.output.OutputPlugin;
import picocli.CommandLine.Model.OptionSpec;

/**
 * The kind of value that a shell can complete after an option. It is derived from the value's label in the help text.
 */
enum OptionValue {
    NONE,
    TEXT,
    CHOICE,
    FILE,
    FOLDER;

    static OptionValue of(OptionSpec option) {
        if (option.typeInfo().isBoolean()) {
            return NONE;
        }
        String label = option.paramLabel();
        if (label.contains("FOLDER")) {
            return FOLDER;
        }
        if (label.equals("FILE") || label.equals("PATH")) {
            return FILE;
        }
        return choices(option).isEmpty() ? TEXT : CHOICE;
    }

    static List<String> choices(OptionSpec option) {
        if (option.longestName().equals("--format")) {
            return ServiceLoader.load(OutputPlugin.class).stream()
                    .map(plugin -> plugin.get().name())
                    .toList();
        }
        String label = option.paramLabel();
        return label.matches("[a-z-]+(\\|[a-z-]+)+") ? List.of(label.split("\\|", -1)) : List.of();
    }
}
