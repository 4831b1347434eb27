package org.pgtandem.internal.source;

import static java.util.stream.Collectors.toSet;

import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.RepackObjects;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Sequences;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.Problem;

/**
 * The source's objects that are not replicated: unselected relations, a cloud provider's own objects, pg_repack's
 * temporary objects, and everything that depends on any of those.
 *
 * @param dependents descriptions of the objects that are excluded only for a dependency, and are not just a part of an
 *     excluded object
 * @param conflicts the selected tables that cannot exist without an excluded object
 */
public record ExcludedObjects(Set<ObjectAddress> objects, List<String> dependents, List<String> conflicts) {
    /**
     * Finds everything that depends on the excluded objects. A view depends on tables through its rule. A sequence is
     * not excluded if a remaining table uses it, or if code uses it and it does not belong to an identity column.
     */
    private static final String CLOSURE =
            """
            WITH RECURSIVE unselected AS (SELECT unnest(?::oid[]) AS oid),
            providers AS (SELECT * FROM (@PROVIDERS@) owned WHERE ? UNION @REPACK@),
            shared_sequences AS (
                SELECT refobjid FROM pg_depend JOIN pg_attrdef d ON classid = 'pg_attrdef'::regclass AND objid = d.oid
                JOIN pg_sequence ON refclassid = 'pg_class'::regclass AND seqrelid = refobjid
                WHERE NOT EXISTS (SELECT FROM unselected WHERE oid = adrelid)
                UNION SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = ANY (?::oid[]) AND deptype = 'a'),
            gone (catalog, oid) AS (
                SELECT 'pg_class'::regclass::oid, oid FROM unselected UNION TABLE providers
                UNION SELECT next.* FROM gone, LATERAL (
                    SELECT classid, objid FROM pg_depend WHERE refclassid = gone.catalog AND refobjid = gone.oid
                       AND NOT (classid = 'pg_class'::regclass AND objid IN (SELECT refobjid FROM shared_sequences))
                    UNION ALL
                    SELECT refclassid, refobjid FROM pg_depend
                    WHERE classid = gone.catalog AND objid = gone.oid AND classid = 'pg_rewrite'::regclass AND deptype = 'i') next),
            parts AS (
                SELECT classid, objid FROM pg_depend JOIN gone ON refclassid = gone.catalog AND refobjid = gone.oid WHERE deptype IN ('a', 'i')
                UNION SELECT 'pg_class'::regclass::oid, oid FROM unselected UNION TABLE providers)
            SELECT catalog, gone.oid,
                   CASE WHEN objid IS NULL THEN (SELECT type || ' ' || identity FROM pg_identify_object(catalog, gone.oid, 0)) END,
                   (SELECT adrelid FROM pg_attrdef d WHERE catalog = 'pg_attrdef'::regclass AND d.oid = gone.oid)
            FROM gone LEFT JOIN parts ON classid = catalog AND objid = gone.oid ORDER BY 3
            """.replace("@PROVIDERS@", CloudProviders.OBJECTS).replace("@REPACK@", "(" + RepackObjects.OBJECTS + ")");

    private record Found(ObjectAddress address, @Nullable String description, long defaultOf) {}

    public Optional<Problem> problem() {
        return conflicts.isEmpty()
                ? Optional.empty()
                : Optional.of(Problem.of(
                        "these tables cannot be created without ones that are not selected: "
                                + Lists.abbreviate(conflicts),
                        "A column's type or default needs them.",
                        "Select both, or neither."));
    }

    /** Whether an object of a model is excluded, given a test for the excluded objects' addresses. */
    public static boolean isLeftOut(SchemaObject object, Predicate<ObjectAddress> isExcluded) {
        Stream<ObjectId> ids =
                object.kind() == Kind.SEQUENCE_OWNERSHIP ? object.dependencies().stream() : Stream.of(object.id());
        return object.kind() != Kind.DEFAULT && ids.map(ObjectAddress::of).anyMatch(isExcluded);
    }

    public static ExcludedObjects of(PgConnection source, Selection.Chosen chosen) {
        boolean managed = CloudProviders.isManagedService(source);
        List<Found> found = chosen.leftOut().isEmpty()
                        && !managed
                        && !source.queryBoolean("SELECT EXISTS (" + RepackObjects.OBJECTS + ")")
                ? List.of()
                : source.query(
                        CLOSURE,
                        row -> new Found(
                                new ObjectAddress(row.number(1), row.number(2)), row.textOrNull(3), row.number(4)),
                        chosen.leftOut().stream().map(Relation::oid).toList(),
                        managed,
                        Sequences.usedByCode(source, chosen));
        Set<ObjectAddress> objects = found.stream().map(Found::address).collect(toSet());
        Set<Long> withLostDefault = found.stream().map(Found::defaultOf).collect(toSet());
        List<String> conflicts = chosen.tables().stream()
                .filter(table -> objects.contains(ObjectAddress.ofRelation(table.oid()))
                        || withLostDefault.contains(table.oid()))
                .map(table -> table.name().toString())
                .toList();
        return new ExcludedObjects(
                objects,
                found.stream().map(Found::description).filter(Objects::nonNull).toList(),
                conflicts);
    }
}
