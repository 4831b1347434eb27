package org.pgtandem.internal.stream;

import java.time.Duration;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;
import org.pgtandem.internal.pg.catalog.EffectiveSettings;
import org.pgtandem.internal.util.Deadline;

/**
 * Caches the source database's own settings, and reads them again every few seconds. Only the stream's thread uses it.
 */
final class CachedSettings {
    private static final Duration REFRESH_INTERVAL = Duration.ofSeconds(2);

    private final ControlConnection control;
    private EffectiveSettings settings;
    private Map<String, String> values;
    private Deadline nextCheck = Deadline.after(REFRESH_INTERVAL);

    CachedSettings(ControlConnection control) {
        this.control = control;
        this.settings = control.query(EffectiveSettings::read);
        this.values = withoutCustomSettings(settings);
    }

    /** Returns the settings, sorted by name. Custom settings are left out, because they can hold secrets. */
    Map<String, String> values() {
        return values;
    }

    /** Reads the settings again if that is due, and returns whether they have changed. */
    boolean refresh() {
        if (!nextCheck.hasPassed()) {
            return false;
        }
        Map<String, String> before = values;
        settings = control.query(settings::refreshed);
        values = withoutCustomSettings(settings);
        nextCheck = Deadline.after(REFRESH_INTERVAL);
        return !values.equals(before);
    }

    static Map<String, String> withoutCustomSettings(EffectiveSettings settings) {
        Map<String, String> builtIn = new TreeMap<>(settings.values());
        builtIn.keySet().removeIf(name -> name.contains("."));
        return Collections.unmodifiableMap(builtIn);
    }
}
