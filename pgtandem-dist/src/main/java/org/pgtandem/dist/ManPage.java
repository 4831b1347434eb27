package org.pgtandem.dist;

import static java.util.stream.Collectors.joining;

import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.Predicate;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.Model.PositionalParamSpec;

/**
 * Generates one command's man page in roff. Picocli's own generator writes AsciiDoc, which would need Ruby to convert.
 */
final class ManPage {
    private final StringBuilder roff = new StringBuilder();
    private final CommandSpec command;

    private ManPage(CommandSpec command) {
        this.command = command;
    }

    static String name(CommandSpec command) {
        return command.qualifiedName("-");
    }

    static String text(CommandSpec command) {
        ManPage page = new ManPage(command);
        page.head();
        page.commands();
        page.parameters();
        page.options("OPTIONS", option -> !option.inherited());
        page.options("COMMON OPTIONS", OptionSpec::inherited);
        page.exitStatus();
        page.examples();
        page.seeAlso();
        return page.roff.toString();
    }

    private void head() {
        line(".TH %s 1 %s \"%s\""
                .formatted(
                        name(command).toUpperCase(Locale.ROOT),
                        LocalDate.now(ZoneOffset.UTC),
                        command.root().version()[0]));
        line(".nh\n.ad l"); // an option's name must not be hyphenated
        line(".SH NAME");
        line(escape(name(command) + " - " + Commands.description(command)));
        line(".SH SYNOPSIS");
        String operands = command.subcommands().isEmpty()
                ? command.positionalParameters().stream().map(ManPage::synopsis).collect(joining())
                : " " + italic("COMMAND");
        line(bold(command.qualifiedName()) + " [" + italic("OPTIONS") + "]" + operands);
    }

    private static String synopsis(PositionalParamSpec parameter) {
        String label = italic(parameter.paramLabel()) + (parameter.isMultiValue() ? "..." : "");
        return parameter.arity().min() == 0 ? " [" + label + "]" : " " + label;
    }

    private void commands() {
        if (!command.subcommands().isEmpty()) {
            line(".SH COMMANDS");
            Commands.under(command).forEach(each -> item(bold(each.name()), Commands.description(each)));
        }
    }

    private void parameters() {
        if (!command.positionalParameters().isEmpty()) {
            line(".SH ARGUMENTS");
            command.positionalParameters().forEach(each -> item(italic(each.paramLabel()), Commands.description(each)));
        }
    }

    private void options(String heading, Predicate<OptionSpec> belongs) {
        List<OptionSpec> options =
                Commands.options(command).stream().filter(belongs).toList();
        if (!options.isEmpty()) {
            line(".SH " + heading);
        }
        for (OptionSpec option : options) {
            String names = Arrays.stream(option.names()).map(ManPage::bold).collect(joining(", "));
            String value = OptionValue.of(option) == OptionValue.NONE ? "" : " " + italic(option.paramLabel());
            item(names + value, Commands.description(option).replaceFirst("\\[(PGTANDEM_\\w+)]$", "Environment: $1."));
        }
    }

    private void exitStatus() {
        line(".SH EXIT STATUS");
        item(bold("0"), "Done, and right.");
        item(bold("1"), "The answer is no: a time-out, a blocked subscription, a difference or a failure.");
        item(bold("2"), "Refused before anything changed: a usage error, a failed check or an unknown name.");
    }

    private void examples() {
        line(".SH EXAMPLES\n.nf");
        for (String example : command.usageMessage().footer()) {
            line(escape(example.strip()));
        }
        line(".fi");
    }

    private void seeAlso() {
        line(".SH SEE ALSO");
        List<CommandSpec> others = command.parent() == null ? Commands.under(command) : List.of(command.parent());
        line(others.stream().map(other -> bold(name(other)) + "(1)").collect(joining(",\n")));
        line(".PP\nThe manual is in the folder " + italic("docs") + " of the installation.");
    }

    private void item(String term, String description) {
        line(".TP\n" + term + "\n" + escape(description));
    }

    private void line(String text) {
        roff.append(text).append('\n');
    }

    private static String bold(String text) {
        return "\\fB" + escape(text) + "\\fR";
    }

    private static String italic(String text) {
        return "\\fI" + escape(text) + "\\fR";
    }

    /**
     * Escapes text for roff. Otherwise hyphens and quotes become typographic characters that no shell accepts, and a
     * leading dot starts a roff request.
     */
    private static String escape(String text) {
        return text.replace("\\", "\\e")
                .replace("-", "\\-")
                .replace("'", "\\(aq")
                .replace("`", "\\(ga")
                .replace("~", "\\(ti")
                .replace("^", "\\(ha")
                .replaceFirst("^\\.", "\\\\&.");
    }
}
