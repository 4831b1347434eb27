package org.pgtandem.internal.source.ddl;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import java.util.List;
import java.util.Locale;
import java.util.Set;
import org.pgtandem.internal.pg.catalog.DefaultSetting;
import org.pgtandem.internal.pg.parser.SqlText;

/**
 * A setting that a function has on the source after a command.
 *
 * @param function its qualified name and argument types, as SQL
 */
public record FunctionSetting(String function, DefaultSetting setting) {
    static FunctionSetting of(LogRecord record) {
        return new FunctionSetting(record.text(1), DefaultSetting.parse(record.text(2)));
    }

    /**
     * Appends statements that store the value that each {@code SET ... FROM CURRENT} took on the source. The replaying
     * session would give other values: it has only some of the source session's settings, and its search path has
     * {@code $user} resolved and missing schemas removed.
     */
    public static SqlText withSourceValues(SqlText script, List<FunctionSetting> recorded) {
        if (recorded.isEmpty()) {
            return script;
        }
        Set<String> lastWords = script.findAll("from", "current")
                .mapToObj(index -> script.token(index - 1).value().toLowerCase(Locale.ROOT))
                .collect(toSet());
        return script.withText(script.text()
                + recorded.stream()
                        .filter(each -> lastWords.contains(each.setting().name().replaceFirst(".*\\.", "")))
                        .map(each -> "\n;" + each.setting().script("ALTER ROUTINE " + each.function()))
                        .collect(joining()));
    }
}
