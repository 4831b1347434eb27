package org.pgtandem.internal.pg.catalog;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.util.Lazy;

/** All user relations of a database, with their partition and inheritance hierarchy. */
public final class Relations {
    /**
     * A query for the schemas of the connecting role's search path, in order. It parses the setting's default, because
     * our sessions use another path.
     */
    public static final String SEARCH_PATH = """
            SELECT CASE WHEN entry[1] = '"$user"' THEN session_user::text ELSE (parse_ident(entry[1], false))[1] END AS schema, place
            FROM pg_settings, regexp_matches(reset_val, '"(?:[^"]|"")+"|[[:alpha:]_][^,[:space:]]*', 'g') WITH ORDINALITY AS entries (entry, place)
            WHERE name = 'search_path'
            """;

    private static final String QUERY =
            "WITH path AS (" + SEARCH_PATH + """
            )
            SELECT c.oid, nspname, relname, relkind, place = min(place) OVER (PARTITION BY relname), relispartition,
                   ARRAY(SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid),
                   CASE relkind WHEN 'S' THEN (
                       SELECT min(refobjid::int8) FROM pg_depend
                       WHERE classid = c.tableoid AND objid = c.oid AND refclassid = classid AND deptype IN ('a', 'i')) END
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN path ON path.schema = nspname
            WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND
            """ + "(@WHICH@) ORDER BY nspname, relname, place DESC";

    private final Map<Long, Relation> byOid = new LinkedHashMap<>();

    private final Map<Long, Long> owningTables = new HashMap<>();
    private final Lazy<Set<Relation>> withLeaves = new Lazy<>(() -> byOid.values().stream()
            .filter(each -> each.isLeafTable() && each.partition())
            .flatMap(leaf -> ancestors(leaf).stream())
            .collect(Collectors.toSet()));

    public Relations(PgConnection connection) {
        this(connection, Relation.IS_USER_RELATION_OR_ADOPTED);
    }

    /** @param adopted the OIDs of extension members that are to count as a user's, though we do not publish them now */
    public Relations(PgConnection connection, Collection<Long> adopted) {
        this(connection, Relation.IS_USER_RELATION_OR_ADOPTED + orAdopted(adopted));
    }

    /**
     * Reads the relations for a stream. Of extensions' tables that hold rows, only the given ones count as a user's,
     * whatever a subscription publishes.
     */
    public static Relations withOnlyAdopted(PgConnection connection, Collection<Long> adopted) {
        return new Relations(
                connection,
                Relation.IS_USER_RELATION + " OR relkind = 'p' AND " + Relation.IS_USER_RELATION_OR_ADOPTED
                        + orAdopted(adopted));
    }

    /** Reads the relations that belong to extensions and are not treated as a user's. */
    public static Relations ofExtensions(PgConnection connection) {
        return new Relations(connection, Relation.IS_UNADOPTED_MEMBER);
    }

    private Relations(PgConnection connection, String condition) {
        connection
                .query(
                        QUERY.replace("@WHICH@", condition),
                        row -> Map.entry(
                                new Relation(
                                        row.number(1),
                                        new TableName(row.text(2), row.text(3)),
                                        row.text(4).charAt(0),
                                        row.flag(5),
                                        row.flag(6),
                                        row.numberArray(7)),
                                row.number(8)))
                .forEach(found -> {
                    byOid.put(found.getKey().oid(), found.getKey());
                    owningTables.put(found.getKey().oid(), found.getValue());
                });
    }

    private static String orAdopted(Collection<Long> adopted) {
        return adopted.isEmpty()
                ? ""
                : " OR " + Relation.IS_EXTENSION_MEMBER + " AND EXISTS (SELECT FROM unnest("
                        + Relation.SELF_AND_OWNING_TABLE
                        + ") own WHERE own IN (SELECT unnest("
                        + Sql.array(adopted.stream().map(String::valueOf).toList()) + "::oid[])))";
    }

    public Collection<Relation> all() {
        return byOid.values();
    }

    public Optional<Relation> find(long oid) {
        return Optional.ofNullable(byOid.get(oid));
    }

    /** Returns the table whose serial or identity column owns a sequence. */
    Optional<Relation> owningTable(Relation relation) {
        return Optional.ofNullable(owningTables.get(relation.oid())).flatMap(this::find);
    }

    /** Returns the relations that a pattern matches. A match of a partitioned table includes its partitions. */
    public List<Relation> matching(NamePattern pattern) {
        return all().stream()
                .filter(relation -> pattern.matches(relation)
                        || (relation.partition() && ancestors(relation).stream().anyMatch(pattern::matches)))
                .toList();
    }

    /** Returns whether a table is partitioned and has no leaf partition yet. */
    public boolean lacksLeaves(Relation table) {
        return table.kind() == 'p' && !withLeaves.get().contains(table);
    }

    /** Returns a relation's parents, followed by their ancestors. */
    public List<Relation> ancestors(Relation relation) {
        List<Relation> ancestors = relation.parents().stream()
                .map(byOid::get)
                .filter(Objects::nonNull)
                .collect(Collectors.toCollection(ArrayList::new));
        List.copyOf(ancestors).forEach(parent -> ancestors.addAll(ancestors(parent)));
        return ancestors;
    }
}
