package org.pgtandem.internal.target.schema;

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
 * A schema step's script, parsed just enough to choose the role that runs it. The parsing relies on pg_dump, which
 * qualifies every name that is not built in, and writes every constant with a cast.
 *
 * @param definition the part that can call users' code
 * @param owner the owner of the object that the script creates; empty if it creates no object with an owner
 * @param ownership the rest of the script, which gives the object to its owner
 */
record StepScript(String definition, Optional<String> owner, String ownership) {
    /**
     * A qualified name, without quotes.
     *
     * @param cast whether the name is the type in a cast, such as that of a constant
     * @param scalar whether no array brackets follow the name
     */
    record Name(String schema, String name, boolean cast, boolean scalar) {}

    private static final String MARK = "\n-- Owner: ";
    private static final String IDENTIFIER = "\"[^\"]*+\"(?:\"[^\"]*+\")*+|[\\w\\P{ASCII}]++";

    /**
     * Matches one token. A string or a function body is a single token, so that its content is not mistaken for SQL.
     */
    private static final Pattern TOKEN = Pattern.compile(
            "'[^']*+'|(?<quote>\\$\\w*+\\$).*?\\k<quote>|" + MARK + "(?<owner>\\S++)\n|(?<cast>::)?(?<schema>"
                    + IDENTIFIER + ")\\.(?<name>" + IDENTIFIER + "|[-+*/<>=~!@#%^&|`?]++)(?<array>\\[)?|" + IDENTIFIER
                    + "|[()]",
            Pattern.DOTALL);

    private static final Set<String> BEFORE_SUBJECT =
            Set.of("TABLE", "VIEW", "DOMAIN", "ONLY", "ON", "TO", "FROM", "PARTITION", "INDEX");

    /**
     * The keywords that begin a query or a function, after which a table's name need not be a subject of the statement.
     */
    private static final Set<String> BEFORE_QUERIES = Set.of("SELECT", "DO", "FUNCTION", "PROCEDURE");

    /** Returns the comment line that separates an object's definition from the change of its owner. */
    static String markOwner(String owner) {
        return MARK + URLEncoder.encode(owner, UTF_8) + "\n";
    }

    static StepScript of(String script) {
        for (Matcher token = TOKEN.matcher(script); token.find(); ) {
            if (token.group("owner") != null) {
                return new StepScript(
                        script.substring(0, token.start()),
                        Optional.of(URLDecoder.decode(token.group("owner"), UTF_8)),
                        script.substring(token.end()));
            }
        }
        return new StepScript(script, Optional.empty(), "");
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

    /**
     * Returns the objects that the script creates, alters, adds to or inherits from. The role that runs it must own
     * them.
     */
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
                inQuery = depth == 0 && BEFORE_QUERIES.contains(keyword);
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
        return new Name(
                unquoted(qualified.group("schema")),
                unquoted(qualified.group("name")),
                qualified.group("cast") != null,
                qualified.group("array") == null);
    }

    private static String unquoted(String identifier) {
        return identifier.startsWith("\"")
                ? identifier.substring(1, identifier.length() - 1).replace("\"\"", "\"")
                : identifier;
    }
}
