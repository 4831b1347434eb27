package org.pgtandem.internal.source;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.util.Lists;

/** Manages a subscriber's publication on the source, which lists each leaf table individually. */
public final class Publication {
    private static final int TABLES_PER_STATEMENT = 100;

    private final PgConnection source;
    private final String name;

    public Publication(PgConnection source, SourceSpec spec) {
        this(source, spec.id());
    }

    Publication(PgConnection source, String id) {
        this.source = source;
        this.name = SourceSpec.objectNameOf(id);
    }

    /**
     * Returns the names of the database's FOR ALL TABLES publications. They would also publish any table that we create
     * there.
     */
    public static List<String> forAllTablesNames(PgConnection connection) {
        return connection.queryStrings("SELECT pubname FROM pg_publication WHERE puballtables ORDER BY 1");
    }

    void create() {
        // Without this option, version 18 refuses updates to a table that has FULL identity and a generated column.
        OwnSchema.withoutEventTriggers(
                source,
                "CREATE PUBLICATION " + Sql.identifier(name)
                        + (source.major() >= 18 ? " WITH (publish_generated_columns = stored)" : ""));
    }

    /** Adds tables to the publication. Each must already have a usable replica identity. */
    void add(List<PublishedTable> tables) {
        change(tables, this::addSql);
    }

    /**
     * Replaces the tables' entries. Each is dropped and added in one transaction, so the table is never unpublished.
     */
    void replaceEntries(List<PublishedTable> tables) {
        change(tables, some -> dropSql(some) + addSql(some));
    }

    /** Adds a table or replaces its entry. Call under {@link BriefLocks}. */
    void addOrReplace(PublishedTable table) {
        List<PublishedTable> entry = List.of(table);
        source.execute((memberships().containsKey(table.table().oid()) ? dropSql(entry) : "") + addSql(entry));
    }

    public void remove(List<Table> tables) {
        change(tables.stream().map(PublishedTable::whole).toList(), this::dropSql);
    }

    /** Drops the publication, and returns whether it existed. */
    boolean drop() {
        boolean existed = version().isPresent();
        if (existed) {
            OwnSchema.withoutEventTriggers(source, "DROP PUBLICATION IF EXISTS " + Sql.identifier(name));
        }
        return existed;
    }

    /**
     * Returns a value that changes when the publication is replaced or its options are set, even if they are set back.
     * Empty if the publication does not exist.
     */
    public Optional<String> version() {
        // Published schemas are part of the version, because a whole schema in the publication would override its
        // tables' filters.
        String schemas = source.major() >= 15
                ? "(SELECT string_agg('/' || pnnspid, '') FROM pg_publication_namespace WHERE pnpubid = p.oid)"
                : "''";
        return source.queryFirst(
                "SELECT concat(oid, '/', xmin, " + schemas + ") FROM pg_publication p WHERE pubname = ?",
                row -> row.text(1),
                name);
    }

    /**
     * Returns the OID of each table's {@code pg_publication_rel} entry, by table OID. A table that is removed from the
     * publication and added again gets a new entry.
     */
    public Map<Long, Long> memberships() {
        return source
                .query(
                        "SELECT prrelid, r.oid FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE pubname = ?",
                        row -> Map.entry(row.number(1), row.number(2)),
                        name)
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    /**
     * Returns an entry's row filter, with its constants as the server parsed them, or {@code true} if it has no filter.
     * Empty if the entry is gone.
     */
    public Optional<String> rowFilter(long membership) {
        return source.queryFirst(
                "SELECT " + (source.major() >= 15 ? "coalesce(pg_get_expr(prqual, prrelid), 'true')" : "'true'")
                        + " FROM pg_publication_rel WHERE oid = ?::oid",
                row -> row.text(1),
                membership);
    }

    /** Returns the columns that a publication's row filter for a table refers to. Requires version 15 or later. */
    public static List<String> rowFilterColumns(PgConnection source, String publication, Table table) {
        return source.queryStrings("""
                SELECT attname FROM pg_publication p JOIN pg_publication_rel r ON prpubid = p.oid
                JOIN pg_attribute ON attrelid = prrelid AND prqual::text ~ (':varattno ' || attnum || ' ')
                WHERE pubname = ? AND prrelid = ?::oid
                """, publication, table.oid());
    }

    /**
     * Returns whether the publication, which is now at {@code version}, still publishes what it did at the
     * {@code earlier} version.
     */
    boolean isUnchanged(String version, String earlier) {
        return version.equals(earlier) || (withoutXid(version).equals(withoutXid(earlier)) && hasOnlyNewOwner());
    }

    private static String withoutXid(String version) {
        return version.replaceFirst("/\\d+", "");
    }

    /**
     * Returns whether the last update of the publication's row was a change of owner, and the options are still ours.
     * The transaction that changes the owner also writes {@code pg_shdepend} or, with REASSIGN OWNED, the
     * {@code pg_class} rows of our views.
     */
    private boolean hasOnlyNewOwner() {
        return source.queryBoolean("""
                SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot AND (
                    EXISTS (SELECT FROM pg_shdepend d WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'o' AND d.xmin = p.xmin)
                    OR EXISTS (SELECT FROM pg_class c WHERE relnamespace = to_regnamespace('pgtandem') AND c.xmin = p.xmin))
                FROM pg_publication p WHERE pubname = ?
                """, name);
    }

    private void change(List<PublishedTable> tables, Function<List<PublishedTable>, String> script) {
        for (List<PublishedTable> some : Lists.split(tables, TABLES_PER_STATEMENT)) {
            if (!BriefLocks.tryChange(source, () -> source.execute(script.apply(some)))) {
                some.forEach(entry -> BriefLocks.change(
                        source, entry.table().name(), () -> source.execute(script.apply(List.of(entry)))));
            }
        }
    }

    private String addSql(List<PublishedTable> tables) {
        return alterSql("ADD", tables.stream().map(PublishedTable::sql));
    }

    private String dropSql(List<PublishedTable> tables) {
        return alterSql("DROP", tables.stream().map(entry -> entry.table().fromItem()));
    }

    private String alterSql(String verb, Stream<String> tables) {
        return "ALTER PUBLICATION " + Sql.identifier(name) + " " + verb + " TABLE " + tables.collect(joining(", "))
                + ";";
    }
}
