package org.pgtandem.sandbox;

import java.util.Comparator;
import java.util.OptionalInt;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A major version of PostgreSQL, such as 18, or one exact release, such as 16.4. */
record Version(int major, OptionalInt minor) {
    static final int OLDEST_MAJOR = 13;
    static final int NEWEST_MAJOR = 18;
    static final Comparator<Version> OLDEST_FIRST = Comparator.comparingInt(Version::major)
            .thenComparingInt(version -> version.minor().orElse(0));
    static final Pattern FORM = Pattern.compile("(\\d{1,3})(?:\\.(\\d{1,3}))?");

    static Version parse(String text) {
        Matcher parts = FORM.matcher(text);
        if (!parts.matches()) {
            throw new IllegalArgumentException("a version looks like \"18\" or \"16.4\", not \"" + text + "\"");
        }
        String minor = parts.group(2);
        return new Version(
                Integer.parseInt(parts.group(1)),
                minor == null ? OptionalInt.empty() : OptionalInt.of(Integer.parseInt(minor)));
    }

    boolean includes(Version release) {
        return major == release.major && (minor.isEmpty() || minor.equals(release.minor));
    }

    boolean isSupported() {
        return major >= OLDEST_MAJOR && major <= NEWEST_MAJOR;
    }

    @Override
    public String toString() {
        return minor.isEmpty() ? Integer.toString(major) : major + "." + minor.getAsInt();
    }
}
