package org.pgtandem.internal.stream;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.mapping.MaskTracker;
import org.pgtandem.internal.mapping.Masks;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.NamePattern;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.source.ddl.DdlEventBuilder;
import org.pgtandem.internal.source.ddl.TableSources;
import org.pgtandem.internal.stream.StreamTable.Standing;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Keeps masked values from leaving through a new table that was made from a masked one.
 *
 * <p>Such a table enters the book as {@code UNDECIDED}, or as {@code UNCHECKED} if we did not see how it was made. None of its
 * changes is delivered. The decision is taken at its snapshot, so it is about the table as the user can name it now, and one
 * that has been dropped by then needs none. Without a decision the snapshot leaves the table out, and the stream then ends.
 */
final class DerivedTables {
    /** The relations of these names, with their partitions and heirs, and whether each is a mere parent. */
    private static final String RELATIONS = """
            WITH RECURSIVE family (member) AS (
                SELECT oid FROM pg_class WHERE relname = ?::name AND relkind NOT IN ('i', 'I')
                UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member)
            SELECT oid, relkind = 'p' FROM family JOIN pg_class ON oid = member
            """;

    /** Those of the words that may be a function which reads tables: a user's, one that runs a query, or one that has gone. */
    private static final String READERS = """
            SELECT name FROM unnest(?::name[]) name
            WHERE name ~ '_to_xml|^(ts_stat|ts_rewrite|dblink|crosstab|connectby|xpath_table|get_raw_page)'
                OR EXISTS (SELECT FROM pg_proc JOIN pg_language l ON l.oid = prolang
                           WHERE proname = name AND pronamespace <> 'pg_catalog'::regnamespace AND lanname NOT IN ('c', 'internal'))
                OR name NOT IN (SELECT word::name FROM pg_get_keywords())
                    AND NOT EXISTS (SELECT FROM pg_proc WHERE proname = name) AND NOT EXISTS (SELECT FROM pg_type WHERE typname = name)
            """;

    /** The dependency of a table's row type on it is written when the table is created, and never again. */
    private static final String FILLED_AT_CREATION = """
            SELECT true FROM (SELECT xmin FROM ONLY %s LIMIT 1000) sample WHERE xmin = (
                SELECT xmin FROM pg_depend WHERE classid = 'pg_type'::regclass AND refclassid = 'pg_class'::regclass
                    AND refobjid = ?::oid AND deptype = 'i')
            LIMIT 1
            """;

    private record Member(long oid, boolean isParent) {}

    private final ControlConnection control;
    private final TableHistory book;
    private final MaskTracker tracker;
    private final Masks masks;
    private final List<NamePattern> allowedClear;
    private final List<Table> waiting = new ArrayList<>();

    DerivedTables(ControlConnection control, TableHistory book, MaskTracker tracker, List<String> allowedClear) {
        this.control = control;
        this.book = book;
        this.tracker = tracker;
        this.masks = tracker.masks();
        this.allowedClear = allowedClear.stream().map(NamePattern::new).toList();
    }

    /** For a table that turns up with no DDL that made it. */
    static Standing ofUnknownOrigin(Masks masks) {
        return masks.isEmpty() ? Standing.STALE : Standing.UNCHECKED;
    }

    /** How a table that this command brings into the stream has to wait, if it has to. The masks must know of the table. */
    Optional<Standing> restriction(DdlEventBuilder eventBuilder, Table table, boolean created) {
        if (masks.isEmpty() || isDecided(table)) {
            return Optional.empty();
        }
        if (!created || (eventBuilder.sources().isEmpty() && !eventBuilder.fillsFromQuery())) {
            return Optional.of(Standing.UNCHECKED);
        }
        // LIKE keeps the columns' names, so a pattern such as *.email is enough for it.
        boolean safe = (!eventBuilder.fillsFromQuery() && isCovered(table))
                || eventBuilder.sources().filter(this::areClear).isPresent();
        return safe ? Optional.empty() : Optional.of(Standing.UNDECIDED);
    }

    /** @param reader is under the snapshot, and has locked the table */
    boolean maySend(StreamTable known, Table table, PgConnection reader) {
        if (!known.mayHoldMaskedValues()) {
            return true;
        }
        tracker.learnFromCatalog(table.oid());
        boolean safe = isDecided(table)
                || (known.standing() == Standing.UNCHECKED
                        && lackingMasks(table).isEmpty()
                        && !wasFilledAtCreation(table, reader));
        if (!safe) {
            waiting.add(table);
        }
        return safe;
    }

    /** Call after a snapshot has been flushed. */
    void requireDecisions() {
        if (waiting.isEmpty()) {
            return;
        }
        Table first = waiting.get(0);
        List<String> lacking = lackingMasks(first);
        String example = (lacking.isEmpty()
                        ? List.of("COLUMN")
                        : lacking.stream().map(Sql::readable).toList())
                .stream().map(column -> "--mask " + first.name() + "." + column).collect(joining(" "));
        throw PgtandemException.blocked(Problem.of(
                "these new tables may hold masked values, and wait for a decision: "
                        + Lists.some(waiting.stream().map(Table::name).toList()),
                "Each was, or may have been, made from a masked table. None of their rows has been sent. The columns of "
                        + first.name() + " are "
                        + Lists.some(names(first).stream().map(Sql::readable).toList()) + ".",
                "Start again with a mask for each column that needs one, as in " + example + ". Or add --allow-clear "
                        + first.name() + " to send its other columns as they are, or drop the table."
                        + " A Kafka connector has the settings mask and allow.clear."));
    }

    /** A mask that merely happens to match the table's name is no decision: the query may have renamed a column. */
    private boolean isDecided(Table table) {
        return allowedClear.stream().anyMatch(pattern -> pattern.matchesInAnySchema(table.name()))
                || (isCovered(table) && (!table.parents().isEmpty() || masks.wereGivenFor(table)));
    }

    private boolean isCovered(Table table) {
        return masks.hasColumnIn(table.oid()) && lackingMasks(table).isEmpty();
    }

    /** Its columns that are not masked, though they are named like one that is. */
    private List<String> lackingMasks(Table table) {
        return names(table).stream()
                .filter(column -> masks.isNameOfMasked(column) && !masks.covers(table.oid(), column))
                .toList();
    }

    private boolean areClear(TableSources sources) {
        return sources.relations().stream()
                        .allMatch(name -> isClear(name, sources.subqueries().contains(name)))
                && (sources.calls().isEmpty()
                        || control.ask(source -> source.queryStrings(READERS, sources.calls()))
                                .isEmpty());
    }

    /**
     * Whether all that has this name, in any schema, now or at the stream's position, is a table that we send unmasked. A view
     * never is, since it may have been replaced since.
     */
    private boolean isClear(String name, boolean mayBeSubquery) {
        Set<Member> members = new HashSet<>(control.ask(
                source -> source.query(RELATIONS, row -> new Member(row.number(1), row.flag(2)), name)));
        book.all().stream()
                .filter(table -> table.layout().name().name().equals(name))
                .forEach(table -> members.add(new Member(table.oid(), false)));
        return (mayBeSubquery || !members.isEmpty()) && members.stream().allMatch(this::isClear);
    }

    private boolean isClear(Member member) {
        return !masks.hasColumnIn(member.oid())
                && (member.isParent()
                        || book.find(member.oid())
                                .filter(table -> !table.mayHoldMaskedValues())
                                .isPresent());
    }

    private static boolean wasFilledAtCreation(Table table, PgConnection reader) {
        return reader.queryBoolean(
                FILLED_AT_CREATION.formatted(reader.queryString("SELECT ?::oid::regclass::text", table.oid())),
                table.oid());
    }

    private static List<String> names(Table table) {
        return table.columns().stream().map(Column::name).toList();
    }
}
