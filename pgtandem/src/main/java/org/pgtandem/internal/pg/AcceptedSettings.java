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
 * The source database's settings, and which of their values one target accepts. The target may lack a locale, a time
 * zone or a text search configuration. A rejected value is tried again only for the text search configuration, which
 * can still arrive with the schema.
 *
 * <p>Any thread may use it. Two threads that try the same setting at once get the same result.
 */
public final class AcceptedSettings {
    /**
     * The values that our sessions normally have, to be restored after a statement has run under the source's. The
     * source's other settings do not affect our own statements.
     */
    public static final Map<String, String> OUR_VALUES = SessionSettings.VALUE_SETTINGS;

    private static final Logger LOG = LoggerFactory.getLogger(AcceptedSettings.class);

    private final Map<String, String> sourceValues;
    private final Set<String> accepted = ConcurrentHashMap.newKeySet();
    private final Set<String> refused = ConcurrentHashMap.newKeySet();

    /** @param sourceValues the source's values, by setting name in lower case */
    public AcceptedSettings(Map<String, String> sourceValues) {
        this.sourceValues = Map.copyOf(sourceValues);
        // Every server accepts these, and trying a date style other than ISO would make the driver close the
        // connection.
        accepted.addAll(Set.of("search_path", "datestyle"));
    }

    public Map<String, String> sourceValues() {
        return sourceValues;
    }

    /** Returns the names of the settings whose values the target has rejected so far. */
    public List<String> refused() {
        return refused.stream()
                .filter(name -> !accepted.contains(name))
                .sorted()
                .toList();
    }

    /**
     * Returns the settings that the target accepts, after trying those not yet tried. The caller must undo a date style
     * other than ISO before the query that sets it ends, or the driver closes the connection.
     */
    public Map<String, String> acceptedBy(PgConnection target) {
        Map<String, String> untried = new TreeMap<>(sourceValues);
        untried.keySet()
                .removeIf(name -> accepted.contains(name)
                        || (refused.contains(name) && !name.equals("default_text_search_config")));
        if (untried.size() == 1 || (!untried.isEmpty() && !tryAll(target, untried))) {
            untried.forEach((name, value) -> {
                if (!tryAll(target, Map.of(name, value)) && refused.add(name)) {
                    LOG.warn(
                            "the target rejects the source's value of {}, so expressions are evaluated there without it",
                            name);
                }
            });
        }
        Map<String, String> result = new TreeMap<>(sourceValues);
        result.keySet().retainAll(accepted);
        return fitToDriver(target, result);
    }

    /**
     * Forces ISO output in the date style on PostgreSQL 13. That version reports each change of a setting to the driver
     * at once, not at the end of the query, and the driver rejects any other output format.
     */
    static Map<String, String> fitToDriver(PgConnection target, Map<String, String> settings) {
        Map<String, String> fitted = new LinkedHashMap<>(settings);
        if (target.major() < 14) {
            fitted.computeIfPresent("datestyle", (name, style) -> withIsoOutput(style));
        }
        return fitted;
    }

    /** Returns the date style with the same order of fields and ISO output, which the driver requires. */
    public static String withIsoOutput(String dateStyle) {
        return dateStyle.replaceFirst("^\\w+", "ISO");
    }

    private boolean tryAll(PgConnection target, Map<String, String> settings) {
        try {
            target.runAndRollBack(() -> target.execute(Sql.setConfig(settings, true)));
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
