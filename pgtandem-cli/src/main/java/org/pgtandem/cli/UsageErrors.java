package org.pgtandem.cli;

import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.pgtandem.model.PgtandemException;
import picocli.CommandLine.MissingParameterException;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.OverwrittenOptionException;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.UnmatchedArgumentException;

/**
 * Explains a mistake on the command line. Picocli's own messages are not used, because they quote arguments that may
 * contain a password.
 */
final class UsageErrors {
    private static final Pattern OPTION_NAME = Pattern.compile("--[a-zA-Z-]+(?==|$)|-[a-zA-Z]");

    private UsageErrors() {}

    static PgtandemException explain(ParameterException mistake) {
        String command = mistake.getCommandLine().getCommandSpec().qualifiedName();
        return PgtandemException.refused(
                describe(mistake), null, suggestion(mistake) + "See `" + command + " --help`.");
    }

    private static String describe(ParameterException mistake) {
        if (mistake instanceof UnmatchedArgumentException unmatched
                && !unmatched.getUnmatched().isEmpty()) {
            return describeUnmatched(unmatched);
        }
        if (mistake instanceof MissingParameterException missing) {
            return name(missing.getMissing().get(0)) + " needs a value";
        }
        if (mistake instanceof OverwrittenOptionException repeated) {
            return name(repeated.getOverwritten()) + " is given twice";
        }
        return name(mistake.getArgSpec()) + " has a value that it cannot take";
    }

    private static String describeUnmatched(UnmatchedArgumentException mistake) {
        String first = mistake.getUnmatched().get(0);
        Matcher option = OPTION_NAME.matcher(first);
        if (option.lookingAt()) {
            return "unknown option " + option.group();
        }
        boolean commandExpected = mistake.getCommandLine().getParent() == null;
        return commandExpected && first.matches("[a-z]+")
                ? "unknown command \"" + first + "\""
                : "unexpected argument; a connection goes after --source or --target, in quotes if it has spaces";
    }

    private static String suggestion(ParameterException mistake) {
        List<String> suggestions =
                mistake instanceof UnmatchedArgumentException unmatched ? unmatched.getSuggestions() : List.of();
        return suggestions.isEmpty() ? "" : "Did you mean " + String.join(" or ", suggestions) + "? ";
    }

    private static String name(@Nullable ArgSpec argument) {
        return argument instanceof OptionSpec option ? option.longestName() : "an option";
    }
}
