package org.pgtandem.internal.check;

import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.dump.AdoptedObjects;
import org.pgtandem.internal.target.extension.ExtensionForecast;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.Problem;

/** Reports which objects and rows of the source's extensions will be copied, and which will not. */
final class ExtensionChecks {
    private ExtensionChecks() {}

    static void run(
            CheckFindings findings,
            PgConnection source,
            PgConnection target,
            SubscriptionSettings settings,
            AdoptedObjects adopted) {
        ExtensionForecast forecast =
                new ExtensionForecast(source, target, settings.selection(), Set.copyOf(adopted.relations()));
        forecast.plan().forEach(findings::plan);
        for (Problem warning : forecast.warnings()) {
            findings.warning(
                    warning.message(),
                    warning.detail().orElse(null),
                    warning.hint().orElse(null));
        }
        if (settings.noSchema()) {
            return;
        }
        forecast.obstacle().ifPresent(findings::obstacle);
        if (!adopted.replicated().isEmpty()) {
            findings.plan("target: treat as a user's what extensions have adopted: "
                    + Lists.abbreviate(adopted.replicated().stream()
                            .map(AdoptedObjects.Member::identity)
                            .toList()));
        }
        findings.warnOf(
                adopted.uncertain().stream()
                        .map(AdoptedObjects.Member::identity)
                        .toList(),
                "these members of extensions are not in the target's version, and are not copied",
                "They may have been added with ALTER EXTENSION ... ADD.",
                "Create those that you need on the target, or give both sides the same version.");
    }
}
