package org.pgtandem.internal.target.globals;

import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.target.schema.Passwords;

/**
 * Compares the password hashes of both sides, as far as our roles may read them. The hashes are held only in memory.
 */
final class PasswordComparison {
    private final Optional<Map<String, String>> originals;
    private final Map<String, String> copies;

    /**
     * Reads the hashes.
     *
     * @param written the hashes that we have set on the target, which are used if we may not read the target's.
     *     Corrections add to this map
     */
    PasswordComparison(PgConnection source, PgConnection target, Map<String, String> written) {
        this.originals = read(source);
        this.copies = onTarget(target, written);
    }

    /** Returns whether the role can log in, but we cannot read the source's passwords. */
    boolean isUnknown(Role role) {
        return originals.isEmpty() && role.canLogIn();
    }

    /** Whether the target has the source's hash for the role, and that is an MD5 hash. */
    boolean isMd5(Role role) {
        String present = copies.getOrDefault(role.name(), "");
        return present.startsWith("md5")
                && originals
                        .filter(hashes -> present.equals(hashes.get(role.name())))
                        .isPresent();
    }

    /** Returns the target's hashes by role, or {@code written} if our role may not read them. */
    static Map<String, String> onTarget(PgConnection target, Map<String, String> written) {
        return read(target).orElse(written);
    }

    static void list(GlobalsListing listing, Role role, @Nullable String hash) {
        if (hash != null) {
            listing.addSecret(subject(role), hash, hash.startsWith("md5") ? "(hidden, MD5)" : "(hidden, SCRAM)");
        }
    }

    private static String subject(Role role) {
        return "the password of " + role;
    }

    Optional<Correction> correctionFor(Role role) {
        String wanted =
                originals.map(hashes -> hashes.getOrDefault(role.name(), "")).orElse(null);
        String present = copies.getOrDefault(role.name(), "");
        if (wanted == null || wanted.equals(present)) {
            return Optional.empty();
        }
        Correction correction = new Correction(
                subject(role), "If the target's is not the right one, set it there with psql's \\password.", target -> {
                    Passwords.set(target, role.name(), wanted);
                    copies.put(role.name(), wanted);
                });
        // Do not remove a password or weaken it to MD5. Someone has set it to suit the target's own authentication
        // rules.
        if (wanted.isEmpty()) {
            return Optional.of(
                    correction.reportOnly("It has none on the source, and keeps the one that it has on the target."));
        }
        if (wanted.startsWith("md5") && present.startsWith("SCRAM")) {
            return Optional.of(correction.reportOnly(
                    "It keeps its SCRAM password on the target, where the source's MD5 hash might not be accepted."));
        }
        return Optional.of(correction);
    }

    private static Optional<Map<String, String>> read(PgConnection connection) {
        if (!Passwords.areReadable(connection)) {
            return Optional.empty();
        }
        Map<String, String> hashes = new HashMap<>();
        connection
                .query(
                        "SELECT rolname, rolpassword FROM pg_authid WHERE rolpassword IS NOT NULL",
                        row -> Map.entry(row.text(1), row.text(2)))
                .forEach(entry -> hashes.put(entry.getKey(), entry.getValue()));
        return Optional.of(hashes);
    }
}
