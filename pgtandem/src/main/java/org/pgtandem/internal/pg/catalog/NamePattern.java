package org.pgtandem.internal.pg.catalog;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.model.PgtandemException;

/**
 * A pattern as pg_dump's {@code --table} takes it: {@code *} and {@code ?} are wildcards, letters fold to lower case,
 * a dot ends the schema, double quotes make text literal, and the rest is a regular expression.
 */
public final class NamePattern {
    public static final String HINT = "Name its schema too, and put names with capitals in double quotes.";

    private final String text;
    private final @Nullable Pattern schema;
    private final Pattern name;

    public NamePattern(String text) {
        this.text = text;
        List<String> parts = translate(text);
        if (parts.size() > 2 || parts.contains("")) {
            throw refusal("It must be a name, or a schema, a dot and a name.");
        }
        if (!parts.stream().allMatch(CommonRegex::allows)) {
            throw refusal(CommonRegex.SYNTAX_HINT);
        }
        try {
            this.schema = parts.size() == 2 ? Pattern.compile(parts.get(0), Pattern.DOTALL) : null;
            this.name = Pattern.compile(parts.get(parts.size() - 1), Pattern.DOTALL);
        } catch (PatternSyntaxException bad) {
            throw refusal(bad.getDescription() + ".");
        }
    }

    /**
     * Returns whether the pattern matches. A pattern without a schema matches only relations that the search path
     * finds.
     */
    public boolean matches(Relation relation) {
        boolean inSchema = schema == null
                ? relation.visible()
                : schema.matcher(relation.name().schema()).matches();
        return inSchema && name.matcher(relation.name().name()).matches();
    }

    /** Like {@link #matches}, but a pattern without a schema matches the name in any schema. */
    public boolean matchesInAnySchema(TableName table) {
        return matches(new Relation(0, table, 'r', true, false, List.of()));
    }

    /** Returns the regular expression for the schema, if the pattern has a schema. */
    public Optional<String> schemaExpression() {
        return Optional.ofNullable(schema).map(Pattern::pattern);
    }

    public String nameExpression() {
        return name.pattern();
    }

    /** Returns whether the pattern has no wildcard or operator, so that it can match only one name. */
    public boolean isPlainName() {
        return text.replaceAll("\"[^\"]*\"", "").chars().noneMatch(character -> "*?[(|+{".indexOf(character) >= 0);
    }

    private List<String> translate(String pattern) {
        List<String> parts = new ArrayList<>();
        StringBuilder part = new StringBuilder();
        boolean quoted = false;
        int index = 0;
        while (index < pattern.length()) {
            char character = pattern.charAt(index++);
            if (character == '"' && quoted && pattern.startsWith("\"", index)) {
                part.append('"');
                index++;
            } else if (character == '"') {
                quoted = !quoted;
            } else if (quoted) {
                part.append(character < 128 && !Character.isLetterOrDigit(character) ? "\\" : "")
                        .append(character);
            } else if (character == '.') {
                parts.add(part.toString());
                part.setLength(0);
            } else {
                part.append(unquoted(character));
            }
        }
        if (quoted) {
            throw refusal("A double quote is not closed.");
        }
        parts.add(part.toString());
        return parts;
    }

    private static String unquoted(char character) {
        return switch (character) {
            case '*' -> ".*";
            case '?' -> ".";
            case '$' -> "\\$";
            default -> String.valueOf(character < 128 ? Character.toLowerCase(character) : character);
        };
    }

    private PgtandemException refusal(String detail) {
        return PgtandemException.refused(
                "invalid table pattern " + Sql.literal(text),
                detail,
                "Write it as in public.orders, 'sales.*' or '\"MixedCase\"'.");
    }
}
