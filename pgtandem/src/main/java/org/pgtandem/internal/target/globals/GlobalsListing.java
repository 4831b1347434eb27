package org.pgtandem.internal.target.globals;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The target's roles, settings and privileges at one moment, each as a subject and a value. Whatever is not set has no
 * entry.
 */
final class GlobalsListing {
    static final String NONE = "(none)";

    private record Value(String exact, String shown) {}

    private final Map<String, Value> values = new LinkedHashMap<>();

    /** Adds a value, unless it is empty. */
    void add(String subject, String value) {
        if (!value.isEmpty()) {
            addSecret(subject, value, value);
        }
    }

    /** Adds a value that may be secret. {@code exact} is only compared, and {@code shown} is printed in its place. */
    void addSecret(String subject, String exact, String shown) {
        values.put(subject, new Value(exact, shown));
    }

    /** Returns a line for each value that differs in a later listing, with the old and the new value. */
    List<String> changesTo(GlobalsListing later) {
        Set<String> subjects = new LinkedHashSet<>(later.values.keySet());
        subjects.addAll(values.keySet());
        List<String> lines = new ArrayList<>();
        for (String subject : subjects) {
            Value old = values.get(subject);
            Value now = later.values.get(subject);
            if (old == null || now == null || !old.exact().equals(now.exact())) {
                lines.add((old == null ? "add " : now == null ? "remove " : "change ") + subject + ": "
                        + (old == null ? NONE : old.shown()) + " -> " + (now == null ? NONE : now.shown()));
            }
        }
        return lines;
    }
}
