package org.pgtandem.kafka;

import java.util.Objects;

/** The version that the connectors report. */
public final class Release {
    private Release() {}

    /** Returns the version from the jar's manifest, or "unknown" if there is none. */
    public static String version() {
        return Objects.toString(Release.class.getPackage().getImplementationVersion(), "unknown");
    }
}
