package org.pgtandem.schema;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.net.URLEncoder;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A step's script, read as far as it takes to choose the role that runs it. pg_dump writes every name that is not the
 * server's own with its schema, and every constant with a cast.
 *
 * @param definition the part that can call users' code
 * @param owner of the object that it creates; empty if it creates none that has an owner
 * @param ownership the rest, which gives the object to its owner
 */
record StepScript(String definition, Optional<String> owner, String ownership) {
    /** A schema and a name in it, without quotes. */
    record Name(String schema, String name) {}

    private static final String MARK = "\n-- Owner: ";
    private static final Pattern OWNER = Pattern.compile(MARK + "([\\w.*+%-]+)\n(?=ALTER |DO )");
    private static final String IDENTIFIER = "\"(?:[^\"]|\"\"){1,63}+\"|[\\w$\\P{ASCII}]++";
    private static final String QUALIFIED =
            "(?<schema>" + IDENTIFIER + ")\\.(?<name>" + IDENTIFIER + "|[-+*/<>=~!@#%^&|`?]++)";

    private static final Pattern TOKEN = Pattern.compile("'[^']*+'|" + QUALIFIED + "|" + IDENTIFIER + "|[()]");

    /** It consumes no more than the colons, so that no text in a function's body can hide a later cast. */
    private static final Pattern CAST = Pattern.compile("::(?=" + QUALIFIED + ")");

    private static final Set<String> BEFORE_SUBJECT =
            Set.of("TABLE", "VIEW", "DOMAIN", "ONLY", "ON", "TO", "FROM", "PARTITION", "INDEX");

    /** The line that goes between an object's definition and the change of its owner. */
    static String markOwner(String owner) {
        return MARK + URLEncoder.encode(owner, UTF_8) + "\n";
    }

    static StepScript of(String script) {
        Matcher mark = OWNER.matcher(script);
        return script.contains(MARK) && mark.find(script.lastIndexOf(MARK))
                ? new StepScript(
                        script.substring(0, mark.start()),
                        Optional.of(URLDecoder.decode(mark.group(1), UTF_8)),
                        script.substring(mark.end()))
                : new StepScript(script, Optional.empty(), "");
    }

    /** The types of its constants. Reading one of an array or composite type runs the checks of the domains in it. */
    List<Name> castTypes() {
        List<Name> types = new ArrayList<>();
        for (Matcher cast = CAST.matcher(definition); cast.find(); ) {
            types.add(nameAt(cast));
        }
        return types;
    }

    List<Name> names() {
        List<Name> names = new ArrayList<>();
        for (Matcher token = TOKEN.matcher(definition); token.find(); ) {
            if (token.group("name") != null) {
                names.add(nameAt(token));
            }
        }
        return names;
    }

    /** The objects that it creates, alters, adds to or inherits from: those that its role must own. */
    List<Name> subjects() {
        List<Name> subjects = new ArrayList<>();
        String keyword = "";
        int depth = 0;
        boolean inQuery = false;
        for (Matcher token = TOKEN.matcher(definition); token.find() && !inQuery; ) {
            if (token.group().equals("(") || token.group().equals(")")) {
                depth += token.group().equals("(") ? 1 : -1;
            } else if (token.group("name") == null) {
                keyword = token.group();
                inQuery = depth == 0 && (keyword.equals("SELECT") || keyword.equals("DO"));
            } else if (depth == 0
                    ? BEFORE_SUBJECT.contains(keyword) && !definition.startsWith("(", token.end())
                    : keyword.equals("INHERITS")) {
                subjects.add(nameAt(token));
                keyword = depth == 0 ? "" : keyword;
            }
        }
        return subjects;
    }

    private static Name nameAt(Matcher qualified) {
        return new Name(unquoted(qualified.group("schema")), unquoted(qualified.group("name")));
    }

    private static String unquoted(String identifier) {
        return identifier.startsWith("\"")
                ? identifier.substring(1, identifier.length() - 1).replace("\"\"", "\"")
                : identifier;
    }
}
