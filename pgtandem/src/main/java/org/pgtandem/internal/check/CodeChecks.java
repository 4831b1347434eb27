package org.pgtandem.internal.check;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.source.ExcludedObjects;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.schema.CodeObjects;
import org.pgtandem.internal.target.schema.CodeOwner;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.Lists;

/**
 * Checks that the target can run code written by the source's ordinary roles without giving that code our privileges.
 */
final class CodeChecks {
    private static final String SCHEMAS_WITHOUT_GRANT_OPTION = """
            SELECT format('GRANT USAGE, CREATE ON SCHEMA %I TO %I WITH GRANT OPTION', nspname, current_user) FROM pg_namespace
            WHERE nspname = ANY (?::name[]) AND NOT has_schema_privilege(oid, 'CREATE WITH GRANT OPTION')
            """;

    private final CheckFindings findings;
    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionSettings settings;

    CodeChecks(CheckFindings findings, PgConnection source, PgConnection target, SubscriptionSettings settings) {
        this.findings = findings;
        this.source = source;
        this.target = target;
        this.settings = settings;
    }

    void run(Selection.Chosen chosen) {
        CodeObjects objects = CodeObjects.onSource(source, target, settings.noOwner());
        if (objects.untrustedOwners().isEmpty()) {
            return;
        }
        Set<Long> leftOut = ExcludedObjects.of(source, chosen).objects().stream()
                .filter(ObjectAddress::isRelation)
                .map(ObjectAddress::oid)
                .collect(toSet());
        List<Long> copiedOids = chosen.relations().all().stream()
                .map(Relation::oid)
                .filter(oid -> !settings.noSchema() && !leftOut.contains(oid))
                .toList();
        List<String> calls = objects.calledByTrustedOwners(copiedOids);
        if (!calls.isEmpty()) {
            findings.obstacle(
                    "an ordinary role's function would run with our privileges on the target: "
                            + Lists.abbreviate(calls),
                    "The server computes indexes, statistics and materialized views as the relation's owner, which is a superuser or our role.",
                    "On the source, give the relation to the function's owner, or the function to the relation's, with ALTER ... OWNER TO. Or leave it out with --exclude.");
        }
        List<String> casts = objects.calledByForeignKeys(copiedOids);
        if (!casts.isEmpty() && SuspendedConstraints.isNeeded(target)) {
            findings.obstacle(
                    "an ordinary role's cast would run as our role on the target: foreign key "
                            + Lists.abbreviate(casts),
                    "Our role may not set session_replication_role there, so it suspends the foreign keys and validates them itself.",
                    "On the source, make the function SECURITY DEFINER with a fixed search_path, so that it runs as its owner.");
        }
        if (settings.noOwner()) {
            checkCodeOwner(settings.noSchema() ? List.of() : objects.namesNeedingOwner(leftOut));
        }
    }

    private void checkCodeOwner(List<String> owned) {
        if (owned.isEmpty() && !settings.capturesDdl()) {
            return;
        }
        CodeOwner role = new CodeOwner(source, target);
        findings.plan("target: create role " + role.name() + ", which cannot log in, "
                + (owned.isEmpty()
                        ? "once an ordinary role runs DDL"
                        : "and give it what runs ordinary roles' code: " + String.join(", ", owned)));
        List<String> creation = role.creationStatements();
        List<String> statements = new ArrayList<>(
                creation.isEmpty() || target.hasPrivilegesFor(String.join(";", creation)) ? List.of() : creation);
        statements.addAll(target.queryStrings(
                SCHEMAS_WITHOUT_GRANT_OPTION,
                source.queryStrings(
                        "SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$|pgtandem$)'")));
        if (owned.isEmpty()) {
            findings.adviseStatements(
                    Side.TARGET,
                    "an ordinary role's DDL will block, since our role on the target cannot set up role " + role.name(),
                    "With --no-owner such DDL is replayed as that role, so that it has none of our privileges.",
                    statements);
        } else {
            findings.requireStatements(
                    Side.TARGET, "set up the role that ordinary roles' code runs as under --no-owner", statements);
        }
    }
}
