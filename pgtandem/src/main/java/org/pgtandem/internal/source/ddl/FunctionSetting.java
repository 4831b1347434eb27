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
     * Appends statements that store what each {@code SET ... FROM CURRENT} took on the source. The replaying session has
     * only some of that session's settings, and a search path in which {@code $user} and missing schemas are resolved.
     */
    public static SqlText withSourcesValues(SqlText script, List<FunctionSetting> recorded) {
        if (recorded.isEmpty()) {
            return script;
        }
        Set<String> lastWords = script.places("from", "current")
                .mapToObj(place -> script.token(place - 1).value().toLowerCase(Locale.ROOT))
                .collect(toSet());
        return script.with(script.text()
                + recorded.stream()
                        .filter(each -> lastWords.contains(each.setting().name().replaceFirst(".*\\.", "")))
                        .map(each -> "\n;" + each.setting().script("ALTER ROUTINE " + each.function()))
                        .collect(joining()));
    }
}
