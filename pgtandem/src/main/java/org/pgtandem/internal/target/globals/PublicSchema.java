package org.pgtandem.internal.target.globals;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.dump.DumpEntry;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.target.store.SharedSource;
import org.pgtandem.internal.target.store.SubscriptionSettings;

/**
 * Gives the target's schema {@code public} the source's owner, comment and privileges during the initial schema copy.
 *
 * <p>pg_dump cannot do this. It writes only how the schema differs from its own version's default, which changed in
 * PostgreSQL 15, and it writes nothing if the schema was dropped. So its entries are replaced with entries built from
 * both catalogs.
 *
 * <p>If the target has other users, they share the schema. It then keeps its owner, its comment and PUBLIC's
 * privileges. The owners of the source's objects in the schema are granted what PUBLIC has on the source.
 */
public final class PublicSchema {
    private static final String NAME = "public";
    private static final String PUBLIC_GRANTEE = "";

    private static final String SCHEMA = """
            SELECT pg_get_userbyid(nspowner), coalesce(obj_description(oid, 'pg_namespace'), '')
            FROM pg_namespace WHERE nspname = 'public'
            """;

    private static final String GRANTS = """
            SELECT CASE grantee WHEN 0 THEN '' ELSE pg_get_userbyid(grantee) END, privilege_type, is_grantable,
                CASE grantor WHEN nspowner THEN '' ELSE pg_get_userbyid(grantor) END
            FROM pg_namespace, aclexplode(coalesce(nspacl, acldefault('n', nspowner))) WHERE nspname = 'public'
            """;

    /** Selects the owners of the objects in the schema, who need privileges on it to keep working as before. */
    private static final String OWNERS = """
            SELECT rolname FROM pg_roles WHERE NOT rolsuper AND rolname !~ '^pg_' AND oid IN (
                SELECT relowner FROM pg_class WHERE relnamespace = 'public'::regnamespace
                UNION SELECT proowner FROM pg_proc WHERE pronamespace = 'public'::regnamespace
                UNION SELECT typowner FROM pg_type WHERE typnamespace = 'public'::regnamespace) ORDER BY 1
            """;

    /**
     * One privilege on the schema.
     *
     * @param grantor empty for the schema's owner
     */
    private record Grant(String grantee, String privilege, boolean grantable, String grantor) {
        String statement() {
            String grant = "GRANT " + privilege + " ON SCHEMA public TO "
                    + (grantee.equals(PUBLIC_GRANTEE) ? "PUBLIC" : Sql.identifier(grantee))
                    + (grantable ? " WITH GRANT OPTION;\n" : ";\n");
            return grantor.isEmpty()
                    ? grant
                    : "SET SESSION AUTHORIZATION " + Sql.identifier(grantor) + ";\n" + grant
                            + "RESET SESSION AUTHORIZATION;\n";
        }
    }

    private record Definition(String owner, String comment, List<Grant> grants) {
        List<String> publicPrivileges() {
            return grants.stream()
                    .filter(grant -> grant.grantee().equals(PUBLIC_GRANTEE))
                    .map(Grant::privilege)
                    .distinct()
                    .sorted()
                    .toList();
        }
    }

    private final PgConnection source;
    private final SubscriptionSettings settings;
    private final Optional<Definition> original;
    private final Optional<Definition> copy;
    private final boolean shared;

    /** Reads the schema on both sides. Call before the target has any of the source's objects. */
    public PublicSchema(PgConnection source, PgConnection target, SubscriptionSettings settings) {
        this.source = source;
        this.settings = settings;
        this.original = read(source);
        this.copy = read(target);
        this.shared = copy.isPresent()
                && new OtherUsers(source, target, settings, Set.of(), SharedSource.NOTHING).isDatabaseShared();
    }

    /** Returns whether the target's schema will be dropped, provided that it is empty, because the source has none. */
    public boolean isToBeDropped() {
        return original.isEmpty() && copy.isPresent() && !shared;
    }

    /** Returns a phrase for each change of the schema's owner or of PUBLIC's privileges that will be made. */
    public List<String> changes() {
        return shared ? List.of() : differences();
    }

    /** Returns a phrase for each difference that will remain because the target has other users. */
    public List<String> remainingDifferences() {
        return shared ? differences() : List.of();
    }

    /** Returns the dump without pg_dump's entries for the schema, and with ours at the start. */
    public List<DumpEntry> replaceIn(List<DumpEntry> dump) {
        List<DumpEntry> entries = new ArrayList<>();
        if (isToBeDropped()) {
            entries.add(entry(-1, "SCHEMA", "DROP SCHEMA public;\n", ""));
        }
        original.ifPresent(wanted -> {
            if (copy.isEmpty()) {
                entries.add(entry(-1, "SCHEMA", "CREATE SCHEMA public;\n", ""));
            }
            if (!shared && !copy.map(Definition::owner).orElse("").equals(wanted.owner())) {
                entries.add(entry(-2, "SCHEMA", "", wanted.owner()));
            }
            if (!shared && !copy.map(Definition::comment).orElse("").equals(wanted.comment())) {
                entries.add(entry(-3, "COMMENT", "COMMENT ON SCHEMA public IS " + Sql.literal(wanted.comment()), ""));
            }
            if (!settings.noPrivileges()) {
                entries.add(entry(-4, "ACL", privileges(wanted), wanted.owner()));
            }
        });
        dump.stream().filter(entry -> !isReplaced(entry)).forEach(entries::add);
        return entries;
    }

    private List<String> differences() {
        List<String> differences = new ArrayList<>();
        if (original.isPresent() && copy.isPresent()) {
            Definition wanted = original.get();
            Definition present = copy.get();
            if (!settings.noOwner() && !wanted.owner().equals(present.owner())) {
                differences.add("its owner is " + Sql.readable(wanted.owner()) + " on the source and "
                        + Sql.readable(present.owner()) + " on the target");
            }
            if (!settings.noPrivileges() && !wanted.publicPrivileges().equals(present.publicPrivileges())) {
                differences.add("PUBLIC has " + wanted.publicPrivileges() + " on the source and "
                        + present.publicPrivileges() + " on the target");
            }
        }
        return differences;
    }

    /**
     * Returns the script that sets the privileges. It revokes nothing from named roles, because an administrator has
     * granted those privileges, perhaps because {@code check} asked.
     */
    private String privileges(Definition wanted) {
        List<String> present = copy.map(Definition::publicPrivileges).orElse(List.of());
        StringBuilder script = new StringBuilder();
        wanted.grants().stream()
                .filter(grant -> !grant.grantee().equals(wanted.owner()) || needsOwnersPrivileges(wanted))
                .filter(grant -> !grant.grantee().equals(PUBLIC_GRANTEE) || !present.contains(grant.privilege()))
                .flatMap(
                        grant -> shared && grant.grantee().equals(PUBLIC_GRANTEE) ? forOwners(grant) : Stream.of(grant))
                .forEach(grant -> script.append(grant.statement()));
        present.stream()
                .filter(privilege -> !shared && !wanted.publicPrivileges().contains(privilege))
                .forEach(privilege -> script.append("REVOKE " + privilege + " ON SCHEMA public FROM PUBLIC;\n"));
        return script.toString();
    }

    /**
     * Returns whether the schema's owner on the source needs explicit grants, since the target's schema may keep
     * another owner. A superuser needs none, and the source's bootstrap superuser may not exist on the target.
     */
    private boolean needsOwnersPrivileges(Definition wanted) {
        return source.queryBoolean(
                "SELECT NOT rolsuper AND rolname !~ '^pg_' FROM pg_roles WHERE rolname = ?", wanted.owner());
    }

    private Stream<Grant> forOwners(Grant grant) {
        return settings.noOwner()
                ? Stream.empty()
                : source.queryStrings(OWNERS).stream().map(owner -> new Grant(owner, grant.privilege(), false, ""));
    }

    /**
     * Builds a dump entry for the schema.
     *
     * @param owner for a SCHEMA entry, the role that becomes the schema's owner
     */
    private static DumpEntry entry(int id, String kind, String definition, String owner) {
        boolean isSchema = kind.equals("SCHEMA");
        return new DumpEntry(
                id,
                new ObjectAddress(0, 0),
                kind,
                isSchema ? NAME : "SCHEMA " + NAME,
                false,
                definition,
                isSchema && !owner.isEmpty() ? "DROP SCHEMA public;\n" : "",
                "",
                "",
                "",
                false,
                owner,
                List.of());
    }

    private static boolean isReplaced(DumpEntry entry) {
        return switch (entry.kind()) {
            case "SCHEMA" -> entry.name().equals(NAME);
            case "ACL", "COMMENT" -> entry.name().equals("SCHEMA " + NAME);
            default -> false;
        };
    }

    private static Optional<Definition> read(PgConnection connection) {
        List<Grant> grants =
                connection.query(GRANTS, row -> new Grant(row.text(1), row.text(2), row.flag(3), row.text(4)));
        return connection.queryFirst(SCHEMA, row -> new Definition(row.text(1), row.text(2), grants));
    }
}
