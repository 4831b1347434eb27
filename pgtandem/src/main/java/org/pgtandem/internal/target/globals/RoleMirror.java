package org.pgtandem.internal.target.globals;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.catalog.Superusers;
import org.pgtandem.internal.target.largeobject.LargeObjectMirror;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.model.Problem;

/**
 * Gives the target the roles that the source's database uses, with their attributes, passwords, settings and
 * memberships. It works in the target's open transaction.
 *
 * <p>Roles belong to a whole cluster, so no role is dropped or renamed. Differences are only reported for a role that
 * {@link OtherUsers} use, which also neither gains nor loses members, and for the target's bootstrap superuser. The
 * role that we connect as gains memberships and gets the source's settings, but is otherwise unchanged.
 */
final class RoleMirror {
    private static final String OURS = "It is the role that we connect as.";

    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionSettings settings;
    private final Set<String> created;
    private final Map<String, String> writtenPasswords = new HashMap<>();

    /**
     * Creates a mirror.
     *
     * @param created receives the name of each role that the mirror creates
     */
    RoleMirror(PgConnection source, PgConnection target, SubscriptionSettings settings, Set<String> created) {
        this.source = source;
        this.target = target;
        this.settings = settings;
        this.created = created;
    }

    /**
     * Makes the changes, and returns what could not be copied.
     *
     * @param named roles that the target needs whether or not anything in the database uses them
     */
    List<Problem> synchronize(Set<String> named, OtherUsers others) {
        if (settings.noSchema() || clusterOf(source).equals(clusterOf(target))) {
            return List.of();
        }
        return new Comparison(named, others).apply();
    }

    /** Forgets the passwords that were set and the roles that were created. Call after a rollback. */
    void forgetWrites() {
        writtenPasswords.clear();
        created.clear();
    }

    void list(GlobalsListing listing) {
        Map<String, String> hashes = PasswordComparison.onTarget(target, writtenPasswords);
        for (Role role : Role.allOf(target).values()) {
            role.list(listing);
            PasswordComparison.list(listing, role, hashes.get(role.name()));
        }
    }

    /**
     * Returns a text that identifies the running cluster. It includes the start time, because a cluster that was
     * restored from another's files has the same system identifier.
     */
    private static String clusterOf(PgConnection connection) {
        return connection.queryString(
                "SELECT system_identifier || ' ' || pg_postmaster_start_time() FROM pg_control_system()");
    }

    /** Reads the source's roles once, and corrects the target's to match. */
    private final class Comparison {
        private final Map<String, Role> originals = Role.allOf(source);
        private final Map<String, Role> before = Role.allOf(target);
        private final String ourSourceRole = source.queryString("SELECT session_user");
        private final Set<String> ourRoles =
                Set.copyOf(target.queryStrings("SELECT session_user UNION SELECT current_user"));
        private final PasswordComparison passwords = new PasswordComparison(source, target, writtenPasswords);
        private final FormerRoles former = new FormerRoles(target, DatabaseIdentity.of(source), originals, before);
        private final Map<String, Role> wanted = new TreeMap<>();
        private final Set<String> named;
        private final OtherUsers others;

        Comparison(Set<String> named, OtherUsers others) {
            this.named = new TreeSet<>(named);
            this.others = others;
        }

        List<Problem> apply() {
            if (LargeObjectMirror.isEnabled(settings)
                    && ObjectAcl.copiesOwners(settings)
                    && RoleUses.ourRoleHasLargeObjects(source)) {
                named.add(ourSourceRole);
            }
            named.forEach(this::include);
            RoleUses.inThisDatabase(source, settings).forEach(this::include);
            // Include the roles in use on the target: one that has lost its login or a group on the source must lose it
            // there too.
            RoleUses.inThisDatabase(target, settings).forEach(this::include);
            List<Problem> problems = new ArrayList<>(former.problems());
            problems.addAll(Corrector.apply(target, this::differences));
            problems.addAll(unknownPasswords());
            problems.addAll(md5Passwords());
            problems.addAll(inexactMemberships());
            return problems;
        }

        private void include(String name) {
            Role role = originals.get(name);
            boolean onlyServesUs = name.equals(ourSourceRole) && !before.containsKey(name) && !named.contains(name);
            if (role != null
                    && !RoleUses.isBuiltIn(name)
                    && !onlyServesUs
                    && !former.newNames().contains(name)
                    && wanted.put(name, role) == null) {
                role.groups().keySet().forEach(this::include);
            }
        }

        private List<Correction> differences() {
            Map<String, Role> copies = Role.allOf(target);
            List<Correction> corrections = new ArrayList<>();
            wanted.values().stream()
                    .filter(role -> !copies.containsKey(role.name()))
                    .forEach(role -> corrections.add(creation(role).unless(others.ofSourceRole(role.name()))));
            for (Role role : wanted.values()) {
                Role copy = copies.get(role.name());
                if (copy != null) {
                    differences(role, copy).forEach(change -> corrections.add(unlessUsedByOthers(change, copy)));
                }
            }
            return corrections;
        }

        /**
         * Returns the correction that creates a role. Unless we are a superuser, our role also joins it, since only a
         * member can give it objects.
         */
        private Correction creation(Role role) {
            String join =
                    Corrector.isSuperuser(target) ? "" : "; GRANT " + Sql.identifier(role.name()) + " TO CURRENT_USER";
            return new Correction(
                    role.toString(),
                    "On the target, have an administrator create it, or give our role CREATEROLE.",
                    unused -> {
                        target.execute("CREATE " + role.sql() + join);
                        created.add(role.name());
                    });
        }

        private Correction unlessUsedByOthers(Correction change, Role copy) {
            return copy.isBootstrapSuperuser() && !ourRoles.contains(copy.name())
                    ? change.reportOnly("It is the target's first superuser, which we leave as it is.")
                    : change.unless(others.ofRole(copy.name()));
        }

        private List<Correction> differences(Role role, Role copy) {
            boolean ours = ourRoles.contains(role.name());
            List<Correction> corrections = copy.attributeCorrectionsFor(role, others::exposedBy);
            passwords.correctionFor(role).ifPresent(corrections::add);
            if (ours) {
                corrections.replaceAll(correction -> correction.reportOnly(OURS));
            }
            corrections.addAll(copy.defaults()
                    .correctionsFor(
                            role.defaults(),
                            role.toString(),
                            "ALTER " + role.sql(),
                            SessionDefaults.connectionSettings(
                                    ours || role.name().equals(ourSourceRole))));
            Set<String> groups = new TreeSet<>(role.groups().keySet());
            // Memberships in groups that only the target has are left alone.
            copy.groups().keySet().stream().filter(originals::containsKey).forEach(groups::add);
            groups.removeIf(group -> CloudProviders.isRole(group) && !before.containsKey(group));
            for (String group : groups) {
                String script = membershipScript(group, role, copy.groups().get(group));
                if (!script.isEmpty()) {
                    Correction change = membership(role, group, script).unless(others.ofRole(group));
                    corrections.add(role.groups().containsKey(group) ? change.unless(others.exposedBy(group)) : change);
                }
            }
            return corrections;
        }

        private Correction membership(Role member, String group, String script) {
            Correction plain = Correction.of(member.membershipIn(group), script);
            if (!member.groups().containsKey(group)
                    || !Superusers.andTheirMembers(target).contains(group)) {
                return plain;
            }
            return new Correction(
                    plain.subject(),
                    "On the target that membership leads to a superuser. Grant the role just the privileges that it needs there.",
                    plain.work());
        }

        private String membershipScript(String group, Role member, @Nullable RoleMembership has) {
            RoleMembership should = member.groups().get(group);
            boolean ours = ourRoles.contains(member.name());
            if (should == null || (!should.givesPrivileges() && (ours || !RoleMembership.hasOptions(target)))) {
                return has == null || ours ? "" : has.revoke(group, member.name(), target);
            }
            String grant = should.grant(group, member.name(), target);
            if (has == null) {
                return grant;
            }
            if (!should.covers(has, target)) {
                return ours ? "" : has.revoke(group, member.name(), target) + "; " + grant;
            }
            return has.covers(should, target) ? "" : grant;
        }

        private List<Problem> unknownPasswords() {
            List<String> names = wanted.values().stream()
                    .filter(role -> passwords.isUnknown(role)
                            && !role.isBootstrapSuperuser()
                            && !ourRoles.contains(role.name()))
                    .map(role -> Sql.readable(role.name()))
                    .toList();
            return names.isEmpty()
                    ? List.of()
                    : List.of(Problem.of(
                            "could not copy the passwords of these roles to the target: " + String.join(", ", names),
                            "Our role on the source may not read pg_authid.",
                            "Set them on the target with psql's \\password."));
        }

        private List<Problem> md5Passwords() {
            List<String> names = wanted.values().stream()
                    .filter(role -> role.canLogIn() && passwords.isMd5(role))
                    .map(role -> Sql.readable(role.name()))
                    .toList();
            return names.isEmpty()
                    ? List.of()
                    : List.of(
                            Problem.of(
                                    "these roles have MD5 passwords: " + String.join(", ", names),
                                    "They cannot log in where the target's pg_hba.conf asks for scram-sha-256.",
                                    "Allow md5 there, or set their passwords again with password_encryption = 'scram-sha-256'."));
        }

        private List<Problem> inexactMemberships() {
            List<String> inexact = new ArrayList<>();
            if (!RoleMembership.hasOptions(target)) {
                wanted.values().stream()
                        .filter(role -> !ourRoles.contains(role.name()))
                        .forEach(role -> role.groups().forEach((group, membership) -> {
                            if (!membership.fitsOldServer(role)) {
                                inexact.add(Sql.readable(role.name()) + " in " + Sql.readable(group));
                            }
                        }));
            }
            return inexact.isEmpty()
                    ? List.of()
                    : List.of(Problem.of(
                            "the target cannot have the INHERIT and SET options of these memberships: "
                                    + String.join(", ", inexact),
                            "Before PostgreSQL 16 a membership has no such options. One with either was granted plainly, and one with neither was left out.",
                            "Check that these roles have the privileges on the target that they should."));
        }
    }
}
