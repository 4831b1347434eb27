package org.pgtandem.belongings;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;
import org.pgtandem.catalog.Lists;
import org.pgtandem.catalog.Providers;
import org.pgtandem.catalog.ServerIdentity;
import org.pgtandem.catalog.Superusers;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Sql;
import org.pgtandem.model.Problem;
import org.pgtandem.state.Settings;

/**
 * Gives the target the roles that matter to the source's database, with their attributes, passwords, settings and
 * memberships. None of its statements fires an event trigger. Neither connection may be in a transaction.
 *
 * <p>Roles belong to a whole cluster. So none is dropped or renamed, and differences are only reported for one that
 * another of the target's databases uses, and for the target's first superuser. The role that we connect as gains
 * memberships and follows the source's settings, and keeps all else.
 */
public final class RoleMirror {
    private static final String OURS = "It is the role that we connect as.";

    private final Database source;
    private final Database target;
    private final Settings settings;
    private final Map<String, String> writtenPasswords = new HashMap<>();

    public RoleMirror(Database source, Database target, Settings settings) {
        this.source = source;
        this.target = target;
        this.settings = settings;
    }

    /** Returns what it could not carry. */
    public List<Problem> synchronize() {
        if (settings.noSchema() || clusterOf(source).equals(clusterOf(target))) {
            return List.of();
        }
        try {
            return new Comparison().settle();
        } catch (RuntimeException failure) {
            // They may have been rolled back.
            writtenPasswords.clear();
            throw failure;
        }
    }

    /** A cluster that was restored from another's files has the same identifier. */
    private static String clusterOf(Database database) {
        return database.text("SELECT system_identifier || ' ' || pg_postmaster_start_time() FROM pg_control_system()");
    }

    /** One reading of the source, and what the target lacks of it. */
    private final class Comparison {
        private final Map<String, Role> originals = Role.allOf(source);
        private final Map<String, Role> before = Role.allOf(target);
        private final String ourSourceRole = source.text("SELECT session_user");
        private final Set<String> ourRoles = Set.copyOf(target.texts("SELECT session_user UNION SELECT current_user"));
        private final PasswordComparison passwords = new PasswordComparison(source, target, writtenPasswords);
        private final FormerRoles former = new FormerRoles(target, ServerIdentity.of(source), originals, before);
        private final Map<String, Role> wanted = new TreeMap<>();

        List<Problem> settle() {
            RoleUses.here(source, settings).forEach(this::want);
            // One that has lost its login or its group on the source must lose it on the target too.
            RoleUses.here(target, settings).forEach(this::want);
            List<Problem> problems = new ArrayList<>(former.problems());
            problems.addAll(Corrector.settle(target, this::differences));
            problems.addAll(unknownPasswords());
            problems.addAll(inexactMemberships());
            return problems;
        }

        private void want(String name) {
            Role role = originals.get(name);
            boolean onlyServesUs = name.equals(ourSourceRole) && !before.containsKey(name);
            if (role != null
                    && !RoleUses.isBuiltIn(name)
                    && !onlyServesUs
                    && !former.newNames().contains(name)
                    && wanted.put(name, role) == null) {
                role.groups().keySet().forEach(this::want);
            }
        }

        private List<Correction> differences() {
            Map<String, Role> copies = Role.allOf(target);
            List<Correction> corrections = new ArrayList<>();
            wanted.values().stream()
                    .filter(role -> !copies.containsKey(role.name()))
                    .forEach(role -> corrections.add(creation(role)));
            Map<Role, List<Correction>> changes = new LinkedHashMap<>();
            for (Role role : wanted.values()) {
                Role copy = copies.get(role.name());
                List<Correction> own = copy == null ? List.of() : differences(role, copy);
                if (copy != null && !own.isEmpty()) {
                    changes.put(copy, own);
                }
            }
            Set<String> shared = changes.isEmpty() ? Set.of() : RoleUses.elsewhere(target, before.keySet());
            changes.forEach((copy, own) -> own.forEach(change -> corrections.add(unlessOthers(change, copy, shared))));
            return corrections;
        }

        /** Unless we are a superuser, we can give a role objects only as its member. */
        private Correction creation(Role role) {
            String join =
                    Corrector.isSuperuser(target) ? "" : "; GRANT " + Sql.identifier(role.name()) + " TO CURRENT_USER";
            return new Correction(
                    role.toString(),
                    "On the target, have an administrator create it, or give our role CREATEROLE.",
                    unused -> target.execute("CREATE " + role.sql() + join));
        }

        private Correction unlessOthers(Correction change, Role copy, Set<String> shared) {
            if (ourRoles.contains(copy.name()) || !before.containsKey(copy.name())) {
                return change;
            }
            if (copy.isFirst()) {
                return change.withheld("It is the target's first superuser, which we leave as it is.");
            }
            return shared.contains(copy.name())
                    ? change.withheld("Another of the target's databases uses the role.")
                    : change;
        }

        private List<Correction> differences(Role role, Role copy) {
            boolean ours = ourRoles.contains(role.name());
            List<Correction> corrections = copy.attributesFor(role);
            passwords.correctionFor(role).ifPresent(corrections::add);
            if (ours) {
                corrections.replaceAll(correction -> correction.withheld(OURS));
            }
            corrections.addAll(copy.defaults()
                    .correctionsFor(
                            role.defaults(),
                            role.toString(),
                            "ALTER " + role.sql(),
                            Defaults.connectionSettings(ours || role.name().equals(ourSourceRole))));
            Set<String> groups = new TreeSet<>(role.groups().keySet());
            // A group that only the target has is its own affair.
            copy.groups().keySet().stream().filter(originals::containsKey).forEach(groups::add);
            groups.removeIf(group -> Providers.isRole(group) && !before.containsKey(group));
            for (String group : groups) {
                String script = membershipScript(group, role, copy.groups().get(group));
                if (!script.isEmpty()) {
                    corrections.add(membership(role, group, script));
                }
            }
            return corrections;
        }

        private Correction membership(Role member, String group, String script) {
            Correction plain = Correction.of("the membership of " + member + " in " + Sql.readable(group), script);
            if (!member.groups().containsKey(group)
                    || !Superusers.andTheirMembers(target).contains(group)) {
                return plain;
            }
            return new Correction(
                    plain.subject(),
                    "On the target that membership leads to a superuser. Grant the role just the privileges that it needs there.",
                    plain.work());
        }

        private String membershipScript(String group, Role member, @Nullable Membership has) {
            Membership should = member.groups().get(group);
            boolean ours = ourRoles.contains(member.name());
            if (should == null || (!should.givesPrivileges() && (ours || !Membership.hasOptions(target)))) {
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
                    .filter(role -> passwords.isUnknown(role) && !role.isFirst() && !ourRoles.contains(role.name()))
                    .map(role -> Sql.readable(role.name()))
                    .toList();
            return names.isEmpty()
                    ? List.of()
                    : List.of(Problem.of(
                            "could not carry the passwords of these roles to the target: " + Lists.some(names),
                            "Our role on the source may not read pg_authid.",
                            "Set them on the target with psql's \\password."));
        }

        private List<Problem> inexactMemberships() {
            List<String> inexact = new ArrayList<>();
            if (!Membership.hasOptions(target)) {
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
                                    + Lists.some(inexact),
                            "Before PostgreSQL 16 a membership has no such options. One with either was granted plainly, and one with neither was left out.",
                            "Check that these roles have the privileges on the target that they should."));
        }
    }
}
