package org.pgtandem.internal.target.schema;

import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.dump.DumpEntry;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.target.store.SchemaStep;

/** Writes the SQL that restores one dump entry on the target. */
public final class EntryScripts {
    private static final Set<String> OWNED_BY_NAME = Set.of(
            "COLLATION",
            "CONVERSION",
            "DOMAIN",
            "EVENT TRIGGER",
            "FOREIGN DATA WRAPPER",
            "FOREIGN TABLE",
            "MATERIALIZED VIEW",
            "PROCEDURAL LANGUAGE",
            "SCHEMA",
            "SEQUENCE",
            "SERVER",
            "STATISTICS",
            "TABLE",
            "TEXT SEARCH CONFIGURATION",
            "TEXT SEARCH DICTIONARY",
            "TYPE",
            "VIEW");
    private static final Set<String> OWNED_BY_SIGNATURE =
            Set.of("AGGREGATE", "FUNCTION", "OPERATOR", "OPERATOR CLASS", "OPERATOR FAMILY", "PROCEDURE");

    /**
     * Matches a statement about privileges, and captures the grantee. {@link #AS_GRANTOR} captures the role in whose
     * name a statement runs.
     */
    private static final Pattern FOR_GRANTEE = Pattern.compile(
            "(?m)^(?:GRANT|REVOKE|ALTER DEFAULT PRIVILEGES) .* (?:TO|FROM) \"?([\\w-]+)\"?(?: WITH GRANT OPTION)?;$");

    private static final Pattern AS_GRANTOR =
            Pattern.compile("(?m)^(?:SET ROLE|ALTER DEFAULT PRIVILEGES FOR ROLE) \"?([\\w-]+)\"?(?: .*)?;$");

    private final boolean noOwner;
    private final String ourRole;
    private final Map<ObjectAddress, String> otherOwners;
    private final Set<String> providerRoles;
    private final Set<String> usableProviderRoles;
    private final boolean superuser;
    private final Set<String> tablespaces;
    private final Map<Long, String> originalIdentities;

    /**
     * Reads the target's roles and tablespaces.
     *
     * @param otherOwners the objects that lose their owner but must not belong to our role, each with the role that
     *     gets it
     * @param originalIdentities the replica identities that we replaced on the source, by table OID
     */
    public EntryScripts(
            PgConnection target,
            boolean noOwner,
            Map<ObjectAddress, String> otherOwners,
            Map<Long, String> originalIdentities) {
        this.ourRole = target.queryString("SELECT current_user");
        this.otherOwners = otherOwners;
        this.noOwner = noOwner;
        this.providerRoles = Set.copyOf(CloudProviders.roles(target));
        this.usableProviderRoles = Set.copyOf(target.queryStrings(
                "SELECT rolname FROM pg_roles WHERE rolname ~ ? AND NOT rolsuper AND pg_has_role(oid, 'USAGE')",
                CloudProviders.ROLES));
        this.superuser = target.queryBoolean("SELECT current_setting('is_superuser')::bool");
        this.tablespaces = Set.copyOf(
                target.queryStrings("SELECT spcname FROM pg_tablespace WHERE has_tablespace_privilege(oid, 'CREATE')"));
        this.originalIdentities = originalIdentities;
    }

    String script(DumpEntry entry) {
        return switch (entry.kind()) {
            case SchemaStep.USER_MAPPING -> "";
            case "ACL" -> privileges(entry);
            case "DEFAULT ACL" -> withoutProviderRoles(entry.definition());
            default -> withOriginalIdentity(entry, withStorage(entry)) + ownership(entry);
        };
    }

    private String withStorage(DumpEntry entry) {
        String script = entry.definition() + "\n";
        if (tablespaces.contains(entry.tablespace())) {
            script = "SET LOCAL default_tablespace = " + Sql.literal(entry.tablespace()) + ";\n" + script
                    + "SET LOCAL default_tablespace = '';\n";
        }
        if (entry.partitioned() && !entry.accessMethod().isEmpty()) {
            return script + "ALTER TABLE " + qualifiedName(entry) + " SET ACCESS METHOD "
                    + Sql.identifier(entry.accessMethod()) + ";\n";
        }
        if (!entry.accessMethod().isEmpty() && !entry.accessMethod().equals("heap")) {
            return "SET LOCAL default_table_access_method = " + Sql.literal(entry.accessMethod()) + ";\n" + script
                    + "SET LOCAL default_table_access_method = heap;\n";
        }
        return script;
    }

    /**
     * Restores the user's replica identity in a table's script. The dump shows the FULL that we have set on the source.
     */
    private String withOriginalIdentity(DumpEntry entry, String script) {
        String original = entry.kind().equals("TABLE")
                ? originalIdentities.get(entry.address().oid())
                : null;
        String full = " REPLICA IDENTITY FULL;\n";
        int index = script.lastIndexOf(full);
        // Edit the script, and do not set FULL and then undo it: a subscription that replicates from the target would
        // take FULL for the user's choice.
        return original == null || index < 0
                ? script
                : script.substring(0, index) + " REPLICA IDENTITY "
                        + (original.equals("NOTHING") ? original : "DEFAULT") + ";\n"
                        + script.substring(index + full.length());
    }

    private String privileges(DumpEntry entry) {
        // pg_dump makes a non-owner's grant under SET SESSION AUTHORIZATION, which only a superuser may run. SET ROLE
        // needs only membership.
        String script = withoutProviderRoles(
                entry.definition().replaceAll("(?m)^(SET|RESET) SESSION AUTHORIZATION", "$1 ROLE"));
        if (!noOwner) {
            return script;
        }
        String owner = "(" + Pattern.quote(entry.owner()) + "|" + Pattern.quote(Sql.identifier(entry.owner())) + ")";
        return script.replaceAll("(?m)^(GRANT|REVOKE) .* (TO|FROM) " + owner + "( WITH GRANT OPTION)?;$", "");
    }

    /**
     * Removes the statements that name a role of the source's cloud provider which the target lacks, or which we may
     * not act as.
     */
    private String withoutProviderRoles(String script) {
        return without(AS_GRANTOR, usableProviderRoles, without(FOR_GRANTEE, providerRoles, script));
    }

    private static String without(Pattern lines, Set<String> usable, String script) {
        return lines.matcher(script).replaceAll(line -> isUnusable(line.group(1), usable) ? "" : "$0");
    }

    private static boolean isUnusable(String role, Set<String> usable) {
        return CloudProviders.isRole(role) && !usable.contains(role);
    }

    private String ownership(DumpEntry entry) {
        String object = ownedObject(entry);
        if (object == null) {
            return "";
        }
        String owner = noOwner || entry.owner().isEmpty() || isUnusable(entry.owner(), usableProviderRoles)
                ? otherOwners.get(entry.address())
                : entry.owner();
        if (owner != null) {
            return StepScript.markOwner(owner) + OwnedObject.alterOwnerScript(object, entry.schema(), owner, superuser);
        }
        // The object goes to our role explicitly, because another role may have to run its definition.
        return entry.schema().isEmpty()
                ? ""
                : StepScript.markOwner(ourRole) + OwnedObject.alterOwnerScript(object, "", ourRole, superuser);
    }

    private static @Nullable String ownedObject(DumpEntry entry) {
        // An identity column's sequence has no drop statement, and gets the owner of its table.
        if (entry.dropStatement().isEmpty()) {
            return null;
        }
        if (OWNED_BY_SIGNATURE.contains(entry.kind())) {
            return entry.dropStatement().strip().replaceFirst("^DROP ", "").replaceFirst(";$", "");
        }
        return OWNED_BY_NAME.contains(entry.kind()) ? entry.kind() + " " + qualifiedName(entry) : null;
    }

    static String qualifiedName(DumpEntry entry) {
        return entry.schema().isEmpty()
                ? Sql.identifier(entry.name())
                : new TableName(entry.schema(), entry.name()).sql();
    }
}
