package org.pgtandem.dist;

import java.util.List;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

/** Queries on picocli's model that all the generators share. */
final class Commands {
    private Commands() {}

    static List<CommandSpec> under(CommandSpec command) {
        return command.subcommands().values().stream()
                .map(CommandLine::getCommandSpec)
                .filter(subcommand -> !subcommand.usageMessage().hidden())
                .toList();
    }

    static List<CommandSpec> withRoot(CommandSpec root) {
        return Stream.concat(Stream.of(root), under(root).stream()).toList();
    }

    static List<String> names(CommandSpec root) {
        return under(root).stream().map(CommandSpec::name).toList();
    }

    /** Returns a command's visible options, including the inherited ones. */
    static List<OptionSpec> options(CommandSpec command) {
        return command.options().stream().filter(option -> !option.hidden()).toList();
    }

    static String description(CommandSpec command) {
        return String.join(" ", command.usageMessage().description());
    }

    static String description(ArgSpec argument) {
        return String.join(" ", argument.description());
    }

    /** Returns the first sentence of an option's description, which is all that fits in a shell's menu. */
    static String summary(OptionSpec option) {
        return description(option).replaceFirst("\\.( .*)?$", "");
    }
}
