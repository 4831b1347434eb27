package org.pgtandem.internal.check;

import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.AcceptedSettings;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.EffectiveSettings;

/**
 * Checks that the target accepts the source database's effective settings, under which it must compute generated
 * columns and materialized views.
 */
final class SettingChecks {
    private final CheckFindings findings;
    private final PgConnection source;
    private final PgConnection target;

    SettingChecks(CheckFindings findings, PgConnection source, PgConnection target) {
        this.findings = findings;
        this.source = source;
        this.target = target;
    }

    void run() {
        Map<String, String> wanted = EffectiveSettings.read(source).values();
        Map<String, String> accepted = new AcceptedSettings(wanted).acceptedBy(target);
        // The text search configuration may not exist on the target yet, since it is created with the schema.
        List<String> refused = wanted.keySet().stream()
                .filter(name -> !name.equals("default_text_search_config") && !accepted.containsKey(name))
                .sorted()
                .map(name -> name.contains(".") ? name : name + " = " + wanted.get(name))
                .toList();
        findings.warnOf(
                refused,
                "the target does not take these settings of the source",
                "Generated columns and materialized views that depend on one would differ there.",
                "Install that locale or time zone on the target's machine, and restart its server.");
    }
}
