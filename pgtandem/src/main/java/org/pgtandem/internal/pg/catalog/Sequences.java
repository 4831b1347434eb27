package org.pgtandem.internal.pg.catalog;

import static java.util.stream.Collectors.toSet;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiPredicate;
import org.pgtandem.internal.pg.PgConnection;

/** Decides which of a database's sequences are replicated along with the selected tables. */
public final class Sequences {
    /**
     * Finds the sequences that the given tables own and that code in the schema may use. Either a view, a domain or a
     * function depends on the sequence, or its name occurs in a trigger's arguments or in a function that calls
     * nextval. If another table's sequence has the same name, as with one schema for each tenant, the text must also
     * contain the schema's name.
     */
    private static final String USED_BY_CODE = """
            WITH owned AS MATERIALIZED (
                SELECT c.oid, relname::text, nspname::text, refobjid IN (SELECT unnest(?::oid[])) AS wanted
                FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                JOIN pg_depend ON classid = c.tableoid AND objid = c.oid AND refclassid = classid AND deptype IN ('a', 'i') WHERE relkind = 'S'),
            code (text) AS (
                SELECT prosrc FROM pg_proc WHERE oid >= 16384 AND prosrc ILIKE '%nextval%' AND pronamespace IS DISTINCT FROM to_regnamespace('pgtandem')
                UNION SELECT substring(pg_get_triggerdef(oid) FROM ' EXECUTE FUNCTION .*') FROM pg_trigger WHERE tgnargs > 0 AND NOT tgisinternal),
            words AS MATERIALIZED (
                SELECT DISTINCT text, coalesce(word[1], lower(word[2])) AS word FROM code, regexp_matches(text, '"([^"]+)"|([\\w$]+)', 'g') word)
            SELECT oid FROM owned JOIN words ON word = relname
            WHERE wanted AND (relname NOT IN (SELECT relname FROM owned WHERE NOT wanted) OR (text, nspname) IN (TABLE words))
            UNION SELECT oid FROM owned JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = oid
            WHERE wanted AND classid IN ('pg_proc'::regclass, 'pg_type'::regclass, 'pg_rewrite'::regclass) AND deptype = 'n'
            """;

    private static final String ALL =
            "SELECT seqrelid, ARRAY(%s)::int8[] FROM pg_sequence".formatted(tablesUsing("seqrelid"));

    private Sequences() {}

    /** Returns a query for the tables that own a sequence or use it in a column default. */
    public static String tablesUsing(String sequenceOid) {
        return """
                SELECT refobjid FROM pg_depend
                WHERE classid = 'pg_class'::regclass AND objid = %1$s AND refclassid = classid AND deptype IN ('a', 'i')
                UNION SELECT adrelid FROM pg_depend JOIN pg_attrdef d ON classid = 'pg_attrdef'::regclass AND objid = d.oid
                WHERE refclassid = 'pg_class'::regclass AND refobjid = %1$s
                """.formatted(sequenceOid);
    }

    /**
     * Returns the sequences to replicate with the chosen tables: all but those that are excluded by name or
     * {@link #untracked}.
     */
    public static List<Relation> replicatedWith(PgConnection source, Selection.Chosen chosen) {
        Set<Relation> others = new HashSet<>(chosen.leftOut());
        others.addAll(untracked(source, chosen));
        return chosen.relations().all().stream()
                .filter(relation -> relation.kind() == 'S' && !others.contains(relation))
                .toList();
    }

    /** Returns the sequences that unselected tables own, and that nothing else in the schema is found to use. */
    public static List<Relation> untracked(PgConnection source, Selection.Chosen chosen) {
        Set<Long> used = usedByCode(source, chosen);
        return ofUnselectedTables(source, chosen).stream()
                .filter(sequence ->
                        chosen.relations().owningTable(sequence).isPresent() && !used.contains(sequence.oid()))
                .toList();
    }

    /**
     * Returns the sequences that at least one table owns or uses in a default, where all such tables are unselected.
     */
    public static List<Relation> ofUnselectedTables(PgConnection connection, Selection.Chosen chosen) {
        Set<Long> leftOut = chosen.leftOut().stream().map(Relation::oid).collect(toSet());
        return leftOut.isEmpty()
                ? List.of()
                : matching(
                        connection,
                        chosen.relations(),
                        (sequence, users) -> !users.isEmpty() && leftOut.containsAll(users));
    }

    /**
     * Returns the OIDs of the sequences that unselected tables own, and that a trigger or other code in the schema may
     * use.
     */
    public static Set<Long> usedByCode(PgConnection source, Selection.Chosen chosen) {
        List<Long> leftOut = chosen.leftOut().stream().map(Relation::oid).toList();
        return leftOut.isEmpty() ? Set.of() : Set.copyOf(source.queryLongs(USED_BY_CODE, leftOut));
    }

    /**
     * Returns the sequences that the patterns select, by their own names or by their tables'. This is for a
     * subscription without tables.
     */
    public static List<Relation> selectedBy(PgConnection source, Relations relations, Selection selection) {
        Set<Long> included =
                selection.included(relations).stream().map(Relation::oid).collect(toSet());
        Set<Long> excluded =
                selection.excluded(relations).stream().map(Relation::oid).collect(toSet());
        return matching(
                source,
                relations,
                (sequence, users) ->
                        (included.contains(sequence) || users.stream().anyMatch(included::contains))
                                && !excluded.contains(sequence)
                                && (users.isEmpty() || !excluded.containsAll(users)));
    }

    private static List<Relation> matching(
            PgConnection source, Relations relations, BiPredicate<Long, List<Long>> test) {
        Set<Long> wanted = source.query(ALL, row -> Map.entry(row.number(1), row.numberArray(2))).stream()
                .filter(entry -> test.test(entry.getKey(), entry.getValue()))
                .map(Map.Entry::getKey)
                .collect(toSet());
        return relations.all().stream()
                .filter(relation -> wanted.contains(relation.oid()))
                .toList();
    }
}
