package org.pgtandem.internal.source.dump;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.pg.catalog.ObjectTypes;
import org.pgtandem.internal.pg.storage.OwnSchema;

/**
 * The objects that were added to the source's extensions with {@code ALTER EXTENSION ... ADD}, called adopted objects
 * here. {@code CREATE EXTENSION} does not create them, and pg_dump leaves them out.
 *
 * <p>No catalog distinguishes them from the objects that the extension's script created. So the members are compared
 * with those on the target. An extension that is not installed there yet is created in a transaction that is rolled
 * back.
 *
 * @param replicated the adopted objects that are replicated
 * @param uncertain objects that look adopted, but may just belong to the source's version of an extension whose version
 *     on the target differs. They hold no rows, and are not replicated
 */
public record AdoptedObjects(List<Member> replicated, List<Member> uncertain) {
    public static final AdoptedObjects NONE = new AdoptedObjects(List.of(), List.of());

    /** The SQLSTATE with which the server refuses to add a member twice, or to drop an object that is not a member. */
    public static final String ALREADY_A_MEMBER = "55000";

    /**
     * Selects the members of extensions that could be adopted. Array and row types are left out because they come with
     * their object, and configuration tables because only a script can declare one. A member is assumed to come from a
     * script if the transaction that added it also wrote the extension's own row, or added several functions.
     */
    private static final String MEMBERS = """
            SELECT classid, objid, extname, type, identity, coalesce(relkind IN ('r', 'p', 'S'), type = 'schema'),
                   NOT d.xmin = e.xmin AND count(*) FILTER (WHERE type = 'function') OVER (PARTITION BY e.oid, d.xmin::text) < 2
            FROM pg_extension e JOIN pg_depend d ON refclassid = e.tableoid AND refobjid = e.oid AND deptype = 'e'
            LEFT JOIN pg_class c ON classid = c.tableoid AND c.oid = objid, pg_identify_object(classid, objid, 0)
            WHERE extname !~ ? AND objid >= 16384 AND identity IS NOT NULL AND NOT coalesce(c.oid = ANY (extconfig), false)
                AND NOT EXISTS (SELECT FROM pg_depend part WHERE part.classid = d.classid AND part.objid = d.objid AND part.deptype = 'i' AND type = 'type')
            ORDER BY objid
            """;

    /**
     * An object that belongs to an extension.
     *
     * @param type the object's type, as {@code pg_identify_object} names it
     * @param holdsData whether the object is a table, a sequence, or a schema, which may contain those
     * @param looksAdopted whether the transaction that made it a member does not look like an extension script's
     */
    public record Member(
            ObjectAddress address,
            String extension,
            String type,
            String name,
            boolean holdsData,
            boolean looksAdopted) {
        public String identity() {
            return type + " " + name;
        }

        /** Returns the statement that adds the object to its extension. */
        public String addStatement() {
            return "ALTER EXTENSION " + Sql.identifier(extension) + " ADD " + ObjectTypes.keyword(type) + " " + name;
        }
    }

    private record Installed(String name, String schema, String version) {}

    public static AdoptedObjects find(PgConnection source, PgConnection target) {
        return find(source, target, true);
    }

    /** Finds the adopted objects of only those extensions that are already installed on the target. */
    public static AdoptedObjects ofInstalled(PgConnection source, PgConnection target) {
        return find(source, target, false);
    }

    private static AdoptedObjects find(PgConnection source, PgConnection target, boolean includesMissing) {
        Map<String, List<Member>> members = members(source).stream().collect(groupingBy(Member::extension));
        AdoptedObjects found = new AdoptedObjects(new ArrayList<>(), new ArrayList<>());
        if (members.isEmpty()) {
            return found;
        }
        List<Installed> extensions = installed(source);
        target.runAndRollBack(() -> {
            if (includesMissing) {
                createMissing(target, extensions);
            }
            List<Installed> counterparts = installed(target);
            Set<String> onTarget = members(target).stream()
                    .map(member -> Keywords.normalize(member.identity()))
                    .collect(toSet());
            for (Installed extension : extensions) {
                // An extension in another schema cannot be compared, because every member has another qualified name.
                if (counterparts.stream()
                        .anyMatch(other -> other.name().equals(extension.name())
                                && other.schema().equals(extension.schema()))) {
                    members.getOrDefault(extension.name(), List.of()).stream()
                            .filter(member -> !onTarget.contains(Keywords.normalize(member.identity())))
                            .forEach(member -> found.add(member, counterparts.contains(extension)));
                }
            }
        });
        return found;
    }

    /** A value that changes when a database's extensions gain or lose members. */
    public static String version(PgConnection connection) {
        return connection.queryString(
                "SELECT concat_ws('/', count(*), sum(objid::int8)) FROM pg_depend WHERE refclassid = 'pg_extension'::regclass AND deptype = 'e'");
    }

    public Set<ObjectAddress> addresses() {
        return replicated.stream().map(Member::address).collect(toSet());
    }

    /** Returns the OIDs of the tables, views and sequences among the replicated objects. */
    public List<Long> relations() {
        return replicated.stream()
                .map(Member::address)
                .filter(ObjectAddress::isRelation)
                .map(ObjectAddress::oid)
                .toList();
    }

    private void add(Member member, boolean sameVersion) {
        if (sameVersion || member.holdsData()) {
            replicated.add(member);
        } else if (member.looksAdopted()) {
            uncertain.add(member);
        }
    }

    /**
     * Creates the extensions that the target lacks, in the source's version if the target has that version. An
     * extension that cannot be created is skipped here, and {@code check} reports it.
     */
    private static void createMissing(PgConnection target, List<Installed> extensions) {
        List<String> present = installed(target).stream().map(Installed::name).toList();
        for (Installed extension : extensions) {
            if (present.contains(extension.name()) || CloudProviders.isExtension(extension.name())) {
                continue;
            }
            boolean hasVersion = target.queryBoolean(
                    "SELECT true FROM pg_available_extension_versions WHERE name = ? AND version = ?",
                    extension.name(),
                    extension.version());
            String schema = Sql.identifier(extension.schema());
            String script = "SET LOCAL lock_timeout = '3s';"
                    + (target.queryBoolean("SELECT to_regnamespace(?) IS NULL", schema)
                            ? "CREATE SCHEMA " + schema + ";"
                            : "")
                    + "CREATE EXTENSION " + Sql.identifier(extension.name()) + " SCHEMA " + schema
                    + (hasVersion ? " VERSION " + Sql.literal(extension.version()) : "") + " CASCADE";
            try {
                target.inSavepoint(() -> OwnSchema.withoutEventTriggers(target, () -> target.execute(script)));
            } catch (DatabaseException refusal) {
                if (refusal.isTransientOrDiskFull()) {
                    throw refusal;
                }
            }
        }
    }

    private static List<Installed> installed(PgConnection connection) {
        return connection.query(
                "SELECT extname, nspname, extversion FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace ORDER BY e.oid",
                row -> new Installed(row.text(1), row.text(2), row.text(3)));
    }

    private static List<Member> members(PgConnection connection) {
        return connection.query(
                MEMBERS,
                row -> new Member(
                        new ObjectAddress(row.number(1), row.number(2)),
                        row.text(3),
                        row.text(4),
                        row.text(5),
                        row.flag(6),
                        row.flag(7)),
                CloudProviders.EXTENSIONS);
    }
}
