package org.pgtandem.internal.target.ddl;

import java.math.BigInteger;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.pg.parser.TextEdits;
import org.pgtandem.internal.pg.parser.Token;

/**
 * Rewrites SQL that the source's major version has accepted or printed, so that it means the same in the target's
 * version. The result depends only on the text and the two versions.
 */
public final class Dialect {
    /** From this version, standard_conforming_strings cannot be turned off. */
    private static final int FIRST_WITH_ONLY_STANDARD_STRINGS = 19;

    private static final int FIRST_WITH_NUMERIC_EXTRACT = 14;
    private static final int FIRST_TO_REFUSE_LETTERS_AFTER_NUMBERS = 15;
    private static final int FIRST_WITH_NEW_NUMBERS = 16;
    private static final int FIRST_WITHOUT_UNLOGGED_PARENTS = 18;

    /** New keywords whose call syntax still invokes the function of the same name, which every version has. */
    private static final Set<String> STILL_FUNCTIONS = Set.of("json", "json_object");

    /** The fields of {@code extract} whose values are whole numbers, and so are the same as float8 and as numeric. */
    private static final Pattern INTEGER_FIELD = Pattern.compile(
            "(year|month|day|hour|minute|week|quarter|decade)s?|century|millennium|isoyear|(iso)?dow|doy|timezone(_hour|_minute)?");

    private static final Pattern NUMBER_THEN_WORD = Pattern.compile("(\\d++(?:e\\d++)?+)(?!e$)[a-z_].*");
    private static final Pattern NEW_NUMBER = Pattern.compile("0([xob])([0-9a-f_]+)|\\d[\\de]*_[\\d_e]*");

    private final int source;
    private final int target;
    private final Set<String> newKeywords;

    public Dialect(int sourceMajor, int targetMajor) {
        this.source = sourceMajor;
        this.target = targetMajor;
        this.newKeywords = Keywords.addedBetween(source, target);
    }

    /** Translates SQL that the source has printed under our session settings. */
    public String translate(String sql) {
        return source == target ? sql : translate(SqlText.of(sql)).text();
    }

    /**
     * Returns a sentence that says why SQL printed by the source cannot be translated for the target, or empty if it
     * can.
     */
    public Optional<String> obstacle(String sql) {
        return source <= target ? Optional.empty() : obstacle(SqlText.of(sql));
    }

    /** Removes the source session's settings that the target would reject. A translated script does not need them. */
    public static void removeUnsupportedSettings(Map<String, String> settings, int targetMajor) {
        if (targetMajor >= FIRST_WITH_ONLY_STANDARD_STRINGS) {
            settings.remove("standard_conforming_strings");
        }
    }

    boolean isSameVersion() {
        return source == target;
    }

    /** Whether the target has the features introduced in this version, and the source does not. */
    boolean onlyTargetHas(int version) {
        return source < version && version <= target;
    }

    /** Whether the source has the features introduced in this version, and the target does not. */
    boolean onlySourceHas(int version) {
        return target < version && version <= source;
    }

    boolean targetHas(int version) {
        return version <= target;
    }

    /**
     * Whether the target, unlike the source, rejects UNLOGGED for a partitioned table. The option has no effect in any
     * version.
     */
    boolean refusesUnloggedParents() {
        return onlyTargetHas(FIRST_WITHOUT_UNLOGGED_PARENTS);
    }

    /** Returns the source's keywords that an older target would parse as identifiers. */
    Set<String> sourceOnlyKeywords() {
        return Keywords.addedBetween(target, source);
    }

    public SqlText translate(SqlText statement) {
        if (source == target) {
            return statement;
        }
        TextEdits edits = new TextEdits(statement);
        for (int index = 0; index < statement.size(); index++) {
            Token token = statement.token(index);
            if (isNewKeyword(statement, index)) {
                edits.replace(index, index + 1, Sql.identifier(token.value()));
            } else if (isExtract(statement, index)) {
                translateExtract(statement, index, edits);
                index += 3;
            } else if (needsEscapePrefix(statement, index)) {
                edits.insertBefore(index, " E");
            } else {
                translateNumber(statement, index)
                        .ifPresent(text -> edits.replaceCharacters(token.start(), token.end(), text));
            }
        }
        FunctionBody.in(statement).forEach(body -> translateBody(body, edits));
        if (refusesUnloggedParents()
                && statement.hasAt(0, "create", "unlogged", "table")
                && statement.contains("partition", "by")) {
            edits.replace(1, 2, "");
        }
        return edits.result();
    }

    /**
     * Returns a sentence about a construct that an older target would accept with another meaning, and that cannot be
     * translated. Empty if the statement has none.
     */
    public Optional<String> obstacle(SqlText statement) {
        if (sourceOnlyKeywords().contains(Keywords.RESERVED)
                && Stream.concat(
                                Stream.of(statement),
                                FunctionBody.in(statement).stream().map(FunctionBody::code))
                        .anyMatch(text -> IntStream.range(0, text.size()).anyMatch(index -> isReserved(text, index)))) {
            return Optional.of("PostgreSQL " + target + " has no SYSTEM_USER, and would take it for a column's name.");
        }
        Optional<String> number = misreadNumberInBody(statement);
        if (number.isPresent()) {
            return Optional.of("PostgreSQL " + target + " would read " + number.get()
                    + " in the body as another number, followed by a column's label.");
        }
        return IntStream.range(0, onlySourceHas(FIRST_WITH_NUMERIC_EXTRACT) ? statement.size() : 0)
                .filter(index -> isExtract(statement, index))
                .mapToObj(index -> extractField(statement, index + 2))
                .filter(field -> !INTEGER_FIELD.matcher(field).matches())
                .findFirst()
                .map(field -> "PostgreSQL " + target + " would compute extract(" + field
                        + " FROM ...) as float8, and the source computes it as numeric.");
    }

    /**
     * Returns the first number in a function body that the target would misread. Before version 15, {@code RETURN
     * 1_000} is accepted, and returns 1.
     */
    private Optional<String> misreadNumberInBody(SqlText statement) {
        if (!onlySourceHas(FIRST_WITH_NEW_NUMBERS) || targetHas(FIRST_TO_REFUSE_LETTERS_AFTER_NUMBERS)) {
            return Optional.empty();
        }
        return FunctionBody.in(statement).stream()
                .map(FunctionBody::code)
                .flatMap(code -> IntStream.range(0, code.size())
                        .filter(index -> translateNumber(code, index).isPresent())
                        .mapToObj(index -> code.textBetween(index, index + 1)))
                .findFirst();
    }

    /**
     * Quotes new keywords in a function body. The body is stored as the user's own text, so only words that would stop
     * working are changed.
     */
    private void translateBody(FunctionBody body, TextEdits edits) {
        SqlText code = body.code();
        for (int index = 0; index < code.size(); index++) {
            Token token = code.token(index);
            boolean isCall = code.hasAt(index + 1, "(") && !STILL_FUNCTIONS.contains(token.value());
            if (isNewKeyword(code, index) && (isCall || isReserved(code, index))) {
                edits.replaceCharacters(
                        body.offset() + token.start(), body.offset() + token.end(), Sql.identifier(token.value()));
            }
        }
    }

    /**
     * Whether the token is an identifier on the source and a keyword on the target. In version 16, json is already a
     * keyword in IS JSON and FORMAT JSON.
     */
    private boolean isNewKeyword(SqlText text, int index) {
        Token token = text.token(index);
        return token.kind() == Token.Kind.WORD
                && newKeywords.contains(token.value())
                && !text.hasAt(index - 1, ".")
                && !(token.is("json")
                        && Stream.of("is", "not", "format").anyMatch(word -> text.hasAt(index - 1, word)));
    }

    /**
     * Whether the token is the newly reserved word in a position where it acts as a keyword. After a dot or AS, any
     * word is an identifier.
     */
    private static boolean isReserved(SqlText text, int index) {
        return text.hasAt(index, Keywords.RESERVED) && !text.hasAt(index - 1, ".") && !text.hasAt(index - 1, "as");
    }

    private static boolean isExtract(SqlText text, int index) {
        return text.hasAt(index, "extract", "(") && text.hasAt(index + 3, "from") && !text.hasAt(index - 1, ".");
    }

    /**
     * Rewrites {@code extract} as {@code date_part}, cast to numeric if the source returns numeric. Version 13 treats
     * extract as date_part, with that function's result type and default column name.
     */
    private void translateExtract(SqlText statement, int index, TextEdits edits) {
        String call = "pg_catalog.date_part(" + Sql.literal(extractField(statement, index + 2)) + ",";
        if (onlyTargetHas(FIRST_WITH_NUMERIC_EXTRACT)) {
            edits.replace(index, index + 4, call);
        } else if (onlySourceHas(FIRST_WITH_NUMERIC_EXTRACT)) {
            edits.replace(index, index + 4, "CAST(" + call);
            edits.insertAfter(statement.closingParenthesis(index + 1), " AS pg_catalog.numeric)");
        }
    }

    private static String extractField(SqlText statement, int index) {
        Token token = statement.token(index);
        return token.isName()
                ? token.value()
                : statement
                        .textBetween(index, index + 1)
                        .replaceAll("^[eE]?'|'$|\\$\\w*\\$", "")
                        .toLowerCase(Locale.ROOT);
    }

    private boolean needsEscapePrefix(SqlText statement, int index) {
        return statement.backslashEscapes()
                && targetHas(FIRST_WITH_ONLY_STANDARD_STRINGS)
                && statement.textBetween(index, index + 1).matches("(?s)'[^\\\\]*+\\\\.*");
    }

    /**
     * Returns the replacement for a numeric literal that the target would parse differently. Before version 15, 1_000
     * is the number 1 with the column label _000, and from version 16 it is a thousand.
     */
    private Optional<String> translateNumber(SqlText statement, int index) {
        Token token = statement.token(index);
        if (token.kind() != Token.Kind.WORD || !Character.isDigit(token.value().charAt(0))) {
            return Optional.empty();
        }
        Matcher joined = NUMBER_THEN_WORD.matcher(token.value());
        if (onlyTargetHas(FIRST_TO_REFUSE_LETTERS_AFTER_NUMBERS) && joined.matches()) {
            return Optional.of(joined.group(1) + " " + token.value().substring(joined.end(1)));
        }
        Matcher number = NEW_NUMBER.matcher(token.value());
        if (!onlySourceHas(FIRST_WITH_NEW_NUMBERS) || !number.matches()) {
            return Optional.empty();
        }
        if (number.group(1) == null) {
            return Optional.of(token.value().replace("_", ""));
        }
        int radix = number.group(1).equals("x") ? 16 : number.group(1).equals("o") ? 8 : 2;
        return Optional.of(new BigInteger(number.group(2).replace("_", ""), radix).toString());
    }
}
