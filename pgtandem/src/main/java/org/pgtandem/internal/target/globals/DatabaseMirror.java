package org.pgtandem.internal.target.globals;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.model.Problem;

/**
 * Gives the target's database the settings, comment, connection limit, owner and privileges of the source's, in the
 * target's open transaction. If the database has {@link OtherUsers}, the differences are only reported, except for the
 * settings of roles that those users do not use.
 */
final class DatabaseMirror {
    private static final String DATABASE =
            """
            SELECT datname, datconnlimit, coalesce(shobj_description(oid, 'pg_database'), ''), session_user, %s
            FROM pg_database WHERE datname = current_database()
            """.formatted(ObjectAcl.columns("datdba", "coalesce(datacl, acldefault('d', datdba))"));

    private static final String OWNER = "the database's owner";
    private static final String COMMENT = "the database's comment";
    private static final String CONNECTION_LIMIT = "the database's connection limit";
    private static final String PRIVILEGES = "the database's privileges";

    private static final String DEFAULTS = """
            SELECT coalesce(rolname, ''), setconfig FROM pg_db_role_setting LEFT JOIN pg_roles ON oid = setrole
            WHERE setdatabase = (SELECT oid FROM pg_database WHERE datname = current_database())
            """;

    /**
     * The properties of one database.
     *
     * @param defaults the settings by role; those of the database as a whole are under the empty name
     */
    private record Description(
            String name,
            long connectionLimit,
            String comment,
            String ourRole,
            ObjectAcl acl,
            Map<String, SessionDefaults> defaults) {
        static Description of(PgConnection connection) {
            Map<String, SessionDefaults> defaults = new TreeMap<>();
            connection
                    .query(DEFAULTS, row -> Map.entry(row.text(1), SessionDefaults.parse(row.textArray(2))))
                    .forEach(entry -> defaults.put(entry.getKey(), entry.getValue()));
            defaults.keySet().removeIf(CloudProviders::isRole);
            return connection
                    .query(
                            DATABASE,
                            row -> new Description(
                                    row.text(1),
                                    row.number(2),
                                    row.text(3),
                                    row.text(4),
                                    ObjectAcl.read(row, 5),
                                    defaults))
                    .get(0);
        }

        String sql() {
            return "DATABASE " + Sql.identifier(name);
        }
    }

    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionSettings settings;

    DatabaseMirror(PgConnection source, PgConnection target, SubscriptionSettings settings) {
        this.source = source;
        this.target = target;
        this.settings = settings;
    }

    /**
     * Returns the roles that the source's database itself refers to: as its owner, in its privileges, or in its
     * settings.
     */
    Set<String> namedRoles() {
        Description wanted = Description.of(source);
        Set<String> named = new TreeSet<>();
        if (ObjectAcl.copiesPrivileges(settings)) {
            named.addAll(wanted.acl().withOwner("").roles());
            named.addAll(wanted.defaults().keySet());
        }
        if (ObjectAcl.copiesOwners(settings)) {
            named.add(wanted.acl().owner());
        }
        return named;
    }

    /** Makes the changes, and returns what could not be copied. */
    List<Problem> synchronize(Set<String> ignoredSettings, OtherUsers others) {
        Description wanted = Description.of(source);
        List<Problem> problems = new ArrayList<>(Corrector.apply(target, () -> {
            Description present = Description.of(target);
            List<Correction> corrections = defaults(wanted, present, ignoredSettings, others);
            properties(wanted, present).forEach(change -> corrections.add(change.unless(others.ofDatabase())));
            return corrections;
        }));
        // Privileges come last, because they depend on whether the owner could be changed.
        if (ObjectAcl.copiesPrivileges(settings)) {
            problems.addAll(Corrector.apply(target, () -> privileges(wanted.acl(), Description.of(target), others)));
        }
        return problems;
    }

    void list(GlobalsListing listing) {
        Description present = Description.of(target);
        listing.add(OWNER, Sql.readable(present.acl().owner()));
        listing.add(COMMENT, present.comment().isEmpty() ? "" : Sql.literal(present.comment()));
        listing.add(CONNECTION_LIMIT, String.valueOf(present.connectionLimit()));
        present.acl()
                .byGrantee()
                .forEach((holder, privileges) ->
                        listing.add("the privileges of " + holder + " on the database", privileges));
        present.defaults().forEach((role, defaults) -> defaults.list(listing, holderOfSettings(role)));
    }

    private static String holderOfSettings(String role) {
        return role.isEmpty() ? "the database" : "role " + Sql.readable(role) + " in the database";
    }

    private static List<Correction> defaults(
            Description wanted, Description present, Set<String> ignored, OtherUsers others) {
        Set<String> roles = new TreeSet<>(wanted.defaults().keySet());
        roles.addAll(present.defaults().keySet());
        List<Correction> corrections = new ArrayList<>();
        for (String role : roles) {
            SessionDefaults should = wanted.defaults().getOrDefault(role, SessionDefaults.NONE);
            SessionDefaults has = present.defaults().getOrDefault(role, SessionDefaults.NONE);
            if (role.isEmpty()) {
                for (Correction change :
                        has.correctionsFor(should, holderOfSettings(role), "ALTER " + present.sql(), ignored)) {
                    corrections.add(others.ofDatabase()
                            .map(change.withHint(
                                    "If the application needs the source's value, give it to its roles with ALTER ROLE ... IN "
                                            + present.sql() + " SET.")::reportOnly)
                            .orElse(change));
                }
                continue;
            }
            for (Correction change : has.correctionsFor(
                    should,
                    holderOfSettings(role),
                    "ALTER ROLE " + Sql.identifier(role) + " IN " + present.sql(),
                    SessionDefaults.connectionSettings(
                            role.equals(present.ourRole()) || role.equals(wanted.ourRole())))) {
                if (others.ofDatabase().isEmpty()) {
                    corrections.add(change);
                } else if (!should.equals(SessionDefaults.NONE)
                        || others.ofRole(role).isEmpty()) {
                    // The remaining case is not reported: the setting is another user's, and the source has none for
                    // that role.
                    corrections.add(change.unless(others.ofRole(role)));
                }
            }
        }
        return corrections;
    }

    private List<Correction> properties(Description wanted, Description present) {
        List<Correction> corrections = new ArrayList<>();
        if (!wanted.comment().equals(present.comment())) {
            corrections.add(
                    Correction.of(COMMENT, "COMMENT ON " + present.sql() + " IS " + Sql.literal(wanted.comment())));
        }
        if (wanted.connectionLimit() != present.connectionLimit()) {
            Correction limit = Correction.of(
                            CONNECTION_LIMIT,
                            "ALTER " + present.sql() + " CONNECTION LIMIT " + wanted.connectionLimit())
                    .withValues(String.valueOf(wanted.connectionLimit()), String.valueOf(present.connectionLimit()));
            corrections.add(
                    wouldBlockOurConnections(wanted.connectionLimit())
                            ? limit.reportOnly("It would leave no room for our own connections.")
                            : limit);
        }
        String owner = wanted.acl().owner();
        if (ObjectAcl.copiesOwners(settings)
                && !CloudProviders.isRole(owner)
                && !owner.equals(present.acl().owner())) {
            corrections.add(Correction.of(OWNER, "ALTER " + present.sql() + " OWNER TO " + Sql.identifier(owner))
                    .withValues(Sql.readable(owner), Sql.readable(present.acl().owner())));
        }
        return corrections;
    }

    private boolean wouldBlockOurConnections(long limit) {
        return limit >= 0
                && !Corrector.isSuperuser(target)
                && limit
                        <= target.queryLong("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()");
    }

    private List<Correction> privileges(ObjectAcl original, Description present, OtherUsers others) {
        ObjectAcl has = present.acl();
        ObjectAcl wanted = (ObjectAcl.copiesOwners(settings) && !CloudProviders.isRole(original.owner())
                        ? original.keepingOwnerOf(has)
                        : original.withOwner(has.owner()))
                .withProviderGrantsOf(has);
        List<String> statements = has.statementsFor(present.sql(), withOurPrivileges(wanted, present));
        if (statements.isEmpty()) {
            return List.of();
        }
        Correction correction = Correction.of(PRIVILEGES, String.join("; ", statements))
                .withValues(original.byGrantee().toString(), has.byGrantee().toString());
        if (others.ofDatabase().isEmpty()) {
            return List.of(correction);
        }
        // The statements above would revoke the other users' privileges, so the hint suggests only grants.
        List<String> grants = has.statementsFor(
                present.sql(), has.with(wanted.grants().stream().filter(grant -> !grant.grantable())));
        return List.of(correction
                .withHint(
                        grants.isEmpty()
                                ? "Check that the application's roles may connect to the target."
                                : "So that the application's roles can do there what they did on the source, run those of these that they need: "
                                        + String.join("; ", grants) + ";")
                .unless(others.ofDatabase()));
    }

    /**
     * Adds explicit grants to our role for the privileges that it would otherwise lose, as when PUBLIC may no longer
     * connect.
     */
    private ObjectAcl withOurPrivileges(ObjectAcl wanted, Description present) {
        if (Corrector.isSuperuser(target)) {
            return wanted;
        }
        Set<String> ours = Set.copyOf(
                target.queryStrings("SELECT rolname FROM pg_roles WHERE pg_has_role(oid, 'USAGE') UNION SELECT ''"));
        Set<String> kept = wanted.privilegesOf(ours);
        return wanted.with(present.acl().privilegesOf(ours).stream()
                .filter(privilege -> !kept.contains(privilege))
                .map(privilege -> new ObjectAcl.Grant(present.ourRole(), privilege, false)));
    }
}
