package org.pgtandem.check;

import java.util.List;
import java.util.Map;
import org.pgtandem.catalog.EffectiveSettings;
import org.pgtandem.connect.CodeSettings;
import org.pgtandem.connect.Database;

/** Whether the target can compute under the source database's effective settings. */
final class SettingChecks {
    private final Findings findings;
    private final Database source;
    private final Database target;

    SettingChecks(Findings findings, Database source, Database target) {
        this.findings = findings;
        this.source = source;
        this.target = target;
    }

    void run() {
        Map<String, String> wanted = EffectiveSettings.read(source).values();
        Map<String, String> taken = new CodeSettings(wanted).takenBy(target);
        // A text search configuration comes with the schema.
        List<String> refused = wanted.keySet().stream()
                .filter(name -> !name.equals("default_text_search_config") && !taken.containsKey(name))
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
