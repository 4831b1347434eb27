package org.pgtandem.internal.target.globals;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DefaultSetting;

/** The settings that new sessions begin with, for one role, one database, or one role in one database. */
record SessionDefaults(Map<String, DefaultSetting> byName) {
    static final SessionDefaults NONE = new SessionDefaults(Map.of());

    /** The settings that, on our own role, configure our connections to one particular server. */
    private static final Set<String> CONNECTION_SETTINGS = Set.of(
            "role",
            "session_authorization",
            "session_replication_role",
            "session_preload_libraries",
            "local_preload_libraries");

    /**
     * Matches the settings whose values must not be shown. Applications store secrets in custom settings, and
     * connection strings contain passwords.
     */
    private static final Pattern SECRET = Pattern.compile(
            "(?is)^[^=]*\\.[^=]*(pass|pwd|secret|key|token|credential|salt)[^=]*=|=.*(password\\s*=|://[^/]*:[^/]*@)");

    static SessionDefaults parse(List<String> entries) {
        Map<String, DefaultSetting> byName = new TreeMap<>();
        entries.stream().map(DefaultSetting::parse).forEach(setting -> byName.put(setting.name(), setting));
        return new SessionDefaults(byName);
    }

    /** Returns the settings to leave alone on a role: none, unless we connect as that role on either side. */
    static Set<String> connectionSettings(boolean isOurRole) {
        return isOurRole ? CONNECTION_SETTINGS : Set.of();
    }

    /**
     * Returns the corrections that turn these settings into {@code wanted}.
     *
     * @param holder whose settings they are, for messages, such as "role app"
     */
    List<Correction> correctionsFor(SessionDefaults wanted, String holder, String alter, Set<String> ignored) {
        Set<String> names = new TreeSet<>(byName.keySet());
        names.addAll(wanted.byName.keySet());
        names.removeAll(ignored);
        List<Correction> corrections = new ArrayList<>();
        for (String name : names) {
            DefaultSetting setting = wanted.byName.get(name);
            DefaultSetting present = byName.get(name);
            if (setting == null || !setting.equals(present)) {
                Correction correction = setting == null
                        ? Correction.of(subject(name, holder), alter + " RESET " + Sql.identifier(name))
                        : new Correction(
                                subject(name, holder),
                                "If the target needs it, have an administrator set it with " + alter + " SET.",
                                target -> target.execute(setting.script(alter)));
                corrections.add(correction.withValues(shown(setting), shown(present)));
            }
        }
        return corrections;
    }

    void list(GlobalsListing listing, String holder) {
        byName.forEach((name, setting) -> listing.addSecret(subject(name, holder), setting.value(), shown(setting)));
    }

    private static String subject(String name, String holder) {
        return "setting " + name + " of " + holder;
    }

    private static String shown(@Nullable DefaultSetting setting) {
        if (setting == null) {
            return GlobalsListing.NONE;
        }
        return SECRET.matcher(setting.name() + "=" + setting.value()).find()
                ? "(hidden)"
                : Sql.literal(setting.value());
    }
}
