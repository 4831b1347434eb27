package org.pgtandem.internal.source;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.source.store.SourceFormat;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Sets REPLICA IDENTITY FULL on source tables for one subscription, and records each table's original identity. The
 * original is restored only when the last subscription that needs FULL is gone.
 *
 * <p>The record is called a mark. It is the table's membership in a publication that publishes nothing, named
 * {@code pgtandem_<id>_was_default}, {@code _was_nothing} or {@code _was_index}. Such a mark follows a rename, is
 * dropped with the table, and survives a dump and restore. The event triggers can add it inside users' transactions
 * without making one transaction wait for another.
 */
public final class FullIdentities {
    /** A regular expression for the names of the mark publications, as an SQL literal. */
    public static final String MARK = "'^pgtandem_([0-9a-f]+)_was_(default|nothing|index)$'";

    /**
     * Selects each marked table with its subscription, its mark publication, and its original REPLICA IDENTITY clause.
     */
    static final String MARKED = """
            SELECT prrelid AS table_oid, part[1] AS subscription, pubname, CASE WHEN part[2] <> 'index' THEN upper(part[2]) ELSE coalesce((
                SELECT 'USING INDEX ' || index_name FROM pgtandem.identity_indexes, pg_index JOIN pg_class i ON i.oid = indexrelid
                WHERE indrelid = prrelid AND quote_ident(i.relname) = index_name AND (table_oid = prrelid OR table_name = prrelid::regclass::text)
                LIMIT 1), 'DEFAULT') END AS original
            FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid, regexp_match(pubname, %s) part WHERE part IS NOT NULL
            """.formatted(MARK);

    private static final Logger LOG = LoggerFactory.getLogger(FullIdentities.class);
    private static final String USING_INDEX = "USING INDEX ";
    private static final String ORIGINAL = """
            SELECT CASE relreplident WHEN 'n' THEN 'NOTHING' ELSE coalesce(
                (SELECT 'USING INDEX ' || quote_ident(i.relname) FROM pg_index JOIN pg_class i ON i.oid = indexrelid
                 WHERE indrelid = c.oid AND indisreplident), 'DEFAULT') END
            FROM pg_class c WHERE oid = ?::oid
            """;

    private record Mark(String subscription, String publication, String original) {}

    private final PgConnection source;
    private final String id;

    public FullIdentities(PgConnection source, String id) {
        this.source = source;
        this.id = id;
    }

    /** Returns the original REPLICA IDENTITY clause of each table that any subscription has set to FULL, by OID. */
    public static Map<Long, String> originalIdentities(PgConnection source) {
        Map<Long, String> originals = new HashMap<>();
        if (SourceFormat.FORMAT.exists(source)) {
            source.query(MARKED, row -> Map.entry(row.number(1), row.text(4)))
                    .forEach(entry -> originals.put(entry.getKey(), entry.getValue()));
        }
        return originals;
    }

    /**
     * Makes sure that publishing a table cannot make its UPDATEs and DELETEs fail. Sets REPLICA IDENTITY FULL if that
     * is needed and allowed, and throws if the table cannot be published safely.
     */
    public void ensureUsableIdentity(Table table, RunOptions.Keyless keyless) {
        if (table.cannotBePublished()) {
            throw PgtandemException.blocked(Problem.of(
                    "table " + table.name() + " needs REPLICA IDENTITY FULL and has a virtual generated column",
                    "The source would refuse to update it while it is published.",
                    "Give it a primary key and REPLICA IDENTITY DEFAULT, or run `pgtandem remove " + table.name()
                            + "`."));
        }
        if (table.hasUsableIdentity()
                && (table.replicaIdentity() != 'f' || marksOf(table.oid()).isEmpty())) {
            return;
        }
        if (!table.hasUsableIdentity() && keyless == RunOptions.Keyless.REFUSE) {
            throw PgtandemException.blocked(Problem.of(
                    "table " + table.name() + " has no usable key",
                    null,
                    "Give it a primary key, or run with --keyless full."));
        }
        BriefLocks.changeExclusively(source, table, () -> setFullAndMark(table.oid()));
    }

    /**
     * Sets a table that has no usable key to FULL. If another subscription has already done so, adds our own mark as
     * well. Call under {@link BriefLocks}.
     */
    void setFullAndMark(long oid) {
        Optional<Table> keyless = Tables.read(source, oid).filter(table -> !table.hasUsableIdentity());
        if (keyless.isPresent()) {
            // Any existing mark is obsolete, because the user has chosen another identity since.
            marksOf(oid).forEach(mark -> unmark(oid, mark));
            mark(oid, source.queryString(ORIGINAL, oid));
            setIdentity(keyless.get(), "FULL");
            LOG.info(
                    "set REPLICA IDENTITY FULL on source table {}, which has no usable key; `drop` undoes this",
                    keyless.get().name());
            return;
        }
        List<Mark> marks = marksOf(oid);
        if (!marks.isEmpty() && marks.stream().noneMatch(this::isOurs)) {
            mark(oid, marks.get(0).original());
        }
    }

    /**
     * Removes this subscription's mark from a table that it no longer publishes, and restores the original identity
     * unless another subscription needs FULL. Returns a description of what was done to the identity, if anything.
     */
    public Optional<String> release(long oid) {
        AtomicReference<Optional<String>> done = new AtomicReference<>(Optional.empty());
        Optional<Table> table = Tables.read(source, oid);
        if (table.isPresent() && marksOf(oid).stream().anyMatch(this::isOurs)) {
            BriefLocks.changeExclusively(source, table.get(), () -> done.set(unmarkAndRestore(oid)));
        }
        return requireNonNull(done.get());
    }

    /** Calls {@link #release} for all of this subscription's marked tables, and drops its mark publications. */
    public List<String> releaseAll() {
        List<String> done = new ArrayList<>();
        for (long oid : source.queryLongs("SELECT table_oid FROM (" + MARKED + ") marked WHERE subscription = ?", id)) {
            release(oid).ifPresent(done::add);
        }
        source.queryStrings("SELECT pubname FROM pg_publication WHERE (regexp_match(pubname, " + MARK + "))[1] = ?", id)
                .forEach(mark ->
                        OwnSchema.withoutEventTriggers(source, "DROP PUBLICATION IF EXISTS " + Sql.identifier(mark)));
        return done;
    }

    boolean hasMarkedTables() {
        return SourceFormat.FORMAT.exists(source)
                && source.queryBoolean("SELECT true FROM (" + MARKED + ") marked WHERE subscription = ? LIMIT 1", id);
    }

    /** Records a table's original identity for this subscription. Call inside a transaction. */
    public void mark(long oid, String original) {
        String table = nameOf(oid);
        boolean usedIndex = original.startsWith(USING_INDEX);
        String mark = "pgtandem_" + id + "_was_" + (usedIndex ? "index" : original.toLowerCase(Locale.ROOT));
        if (usedIndex) {
            SourceFormat.IDENTITY_INDEXES.delete(source, "table_oid = ?::oid", oid);
            SourceFormat.IDENTITY_INDEXES.insert(
                    source, "VALUES (?::oid, ?, ?)", oid, table, original.substring(USING_INDEX.length()));
        }
        if (!source.queryBoolean("SELECT true FROM pg_publication WHERE pubname = ?", mark)) {
            source.execute("CREATE PUBLICATION " + Sql.identifier(mark) + " WITH (publish = '')");
        }
        source.execute("ALTER PUBLICATION " + Sql.identifier(mark) + " ADD TABLE ONLY " + table);
    }

    private Optional<String> unmarkAndRestore(long oid) {
        List<Mark> marks = marksOf(oid);
        marks.stream().filter(this::isOurs).forEach(mark -> unmark(oid, mark));
        return Tables.read(source, oid)
                .filter(table -> table.replicaIdentity() == 'f'
                        && !marks.isEmpty()
                        && marks.stream().allMatch(this::isOurs))
                .map(table -> restore(table, marks.get(0).original()));
    }

    private String restore(Table table, String original) {
        List<String> publications = source.queryStrings(
                "SELECT pubname FROM pg_publication_tables JOIN pg_publication USING (pubname) WHERE schemaname = ? AND tablename = ? AND (pubupdate OR pubdelete)",
                table.name().schema(),
                table.name().name());
        if (!publications.isEmpty() && (table.key().isEmpty() || original.equals("NOTHING"))) {
            return "left REPLICA IDENTITY FULL on " + table.name() + ", because its updates would fail in publication "
                    + Lists.abbreviate(publications);
        }
        setIdentity(table, original);
        return "set REPLICA IDENTITY " + original + " on " + table.name();
    }

    private void setIdentity(Table table, String identity) {
        source.execute("ALTER TABLE ONLY " + table.name().sql() + " REPLICA IDENTITY " + identity);
    }

    private void unmark(long oid, Mark mark) {
        source.execute("ALTER PUBLICATION " + Sql.identifier(mark.publication()) + " DROP TABLE ONLY " + nameOf(oid));
    }

    private List<Mark> marksOf(long oid) {
        return source.query(
                MARKED + " AND prrelid = ?::oid", row -> new Mark(row.text(2), row.text(3), row.text(4)), oid);
    }

    private boolean isOurs(Mark mark) {
        return mark.subscription().equals(id);
    }

    private String nameOf(long oid) {
        return source.queryString("SELECT ?::oid::regclass::text", oid);
    }
}
