package org.pgtandem.internal.pg;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The source database's settings, as far as one target takes them. It may lack a locale, a time zone or a text search
 * configuration; the last can still come with the schema, so only that is tried again.
 *
 * <p>Any thread may use it. Two that try one setting at once come to the same result.
 */
public final class AcceptedSettings {
    /** Our sessions' own values, to put back once the source's have served. Other settings do not affect our statements. */
    public static final Map<String, String> OURS = SessionSettings.VALUE_SETTINGS;

    private static final Logger LOG = LoggerFactory.getLogger(AcceptedSettings.class);

    private final Map<String, String> wanted;
    private final Set<String> accepted = ConcurrentHashMap.newKeySet();
    private final Set<String> refused = ConcurrentHashMap.newKeySet();

    /** @param wanted by names in lower case */
    public AcceptedSettings(Map<String, String> wanted) {
        this.wanted = Map.copyOf(wanted);
        // Every server takes these, and trying a date style other than ISO would make the driver close the connection.
        accepted.addAll(Set.of("search_path", "datestyle"));
    }

    public Map<String, String> wanted() {
        return wanted;
    }

    /** The names of those that the target has been found not to take. */
    public List<String> refused() {
        return refused.stream()
                .filter(name -> !accepted.contains(name))
                .sorted()
                .toList();
    }

    /** Those that the target takes. A date style other than ISO must be undone before the query that sets it ends. */
    public Map<String, String> takenBy(PgConnection target) {
        Map<String, String> untried = new TreeMap<>(wanted);
        untried.keySet()
                .removeIf(name -> accepted.contains(name)
                        || (refused.contains(name) && !name.equals("default_text_search_config")));
        if (untried.size() == 1 || (!untried.isEmpty() && !tryAll(target, untried))) {
            untried.forEach((name, value) -> {
                if (!tryAll(target, Map.of(name, value)) && refused.add(name)) {
                    LOG.warn("the target does not take the source's value of {}, and computes without it", name);
                }
            });
        }
        Map<String, String> taken = new TreeMap<>(wanted);
        taken.keySet().retainAll(accepted);
        return fitToDriver(target, taken);
    }

    /** Version 13 tells the driver of each change at once, so there dates are always printed as ISO. */
    static Map<String, String> fitToDriver(PgConnection target, Map<String, String> settings) {
        Map<String, String> fitted = new LinkedHashMap<>(settings);
        if (target.major() < 14) {
            fitted.computeIfPresent("datestyle", (name, style) -> withIsoOutput(style));
        }
        return fitted;
    }

    /** The same order of fields, with the output format that the driver requires. */
    public static String withIsoOutput(String dateStyle) {
        return dateStyle.replaceFirst("^\\w+", "ISO");
    }

    private boolean tryAll(PgConnection target, Map<String, String> settings) {
        try {
            target.runAndRollBack(() -> target.execute(Sql.setting(settings, true)));
        } catch (DatabaseException failure) {
            if (!failure.hasState("22", "42", "3F", "55P02", "0A")) {
                throw failure;
            }
            return false;
        }
        accepted.addAll(settings.keySet());
        return true;
    }
}
