package org.pgtandem.check;

import java.util.Set;
import org.pgtandem.catalog.Lists;
import org.pgtandem.connect.Database;
import org.pgtandem.extension.ExtensionOutlook;
import org.pgtandem.model.Problem;
import org.pgtandem.schema.AdoptedObjects;
import org.pgtandem.state.Settings;

/** What becomes of the things that the source's extensions own. */
final class ExtensionChecks {
    private ExtensionChecks() {}

    static void run(Findings findings, Database source, Database target, Settings settings, AdoptedObjects adopted) {
        ExtensionOutlook outlook =
                new ExtensionOutlook(source, target, settings.selection(), Set.copyOf(adopted.relations()));
        outlook.plan().forEach(findings::plan);
        for (Problem warning : outlook.warnings()) {
            findings.warning(
                    warning.message(),
                    warning.detail().orElse(null),
                    warning.hint().orElse(null));
        }
        if (settings.noSchema()) {
            return;
        }
        outlook.obstacle().ifPresent(findings::obstacle);
        if (!adopted.carried().isEmpty()) {
            findings.plan("target: treat as a user's what extensions have adopted: "
                    + Lists.some(adopted.carried().stream()
                            .map(AdoptedObjects.Member::identity)
                            .toList()));
        }
        findings.warnOf(
                adopted.doubtful().stream().map(AdoptedObjects.Member::identity).toList(),
                "these members of extensions are not in the target's version, and are not carried",
                "They may have been added with ALTER EXTENSION ... ADD.",
                "Create those that you need on the target, or give both sides the same version.");
    }
}
