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
import org.pgtandem.internal.stream.StreamTable.State;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Prevents masked values from leaking through a new table that was created from a masked table.
 *
 * <p>Such a table enters the {@link TableHistory} as {@code UNDECIDED}, or as {@code UNCHECKED} if we did not see how
 * it was created. None of its changes is delivered until the user decides, with a mask or with --allow-clear. The
 * decision is looked up when the table's snapshot is taken, so it uses the table's current name, and a table that has
 * been dropped by then needs none. Without a decision the snapshot leaves the table out, and the stream then stops with
 * an error.
 */
final class DerivedTables {
    /**
     * Finds the relations with this name, their partitions and child tables, and whether each is a partitioned table.
     */
    private static final String RELATIONS = """
            WITH RECURSIVE family (member) AS (
                SELECT oid FROM pg_class WHERE relname = ?::name AND relkind NOT IN ('i', 'I')
                UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member)
            SELECT oid, relkind = 'p' FROM family JOIN pg_class ON oid = member
            """;

    /**
     * Finds which of the given names may be a function that reads tables: a user-defined function, a function that runs
     * a query, or a function that no longer exists.
     */
    private static final String FUNCTIONS_THAT_MAY_READ = """
            SELECT name FROM unnest(?::name[]) name
            WHERE name ~ '_to_xml|^(ts_stat|ts_rewrite|dblink|crosstab|connectby|xpath_table|get_raw_page)'
                OR EXISTS (SELECT FROM pg_proc JOIN pg_language l ON l.oid = prolang
                           WHERE proname = name AND pronamespace <> 'pg_catalog'::regnamespace AND lanname NOT IN ('c', 'internal'))
                OR name NOT IN (SELECT word::name FROM pg_get_keywords())
                    AND NOT EXISTS (SELECT FROM pg_proc WHERE proname = name) AND NOT EXISTS (SELECT FROM pg_type WHERE typname = name)
            """;

    /**
     * Checks whether sampled rows were written by the transaction that created the table. That transaction is the xmin
     * of the dependency of the row type on the table, which is never updated.
     */
    private static final String FILLED_AT_CREATION = """
            SELECT true FROM (SELECT xmin FROM ONLY %s LIMIT 1000) sample WHERE xmin = (
                SELECT xmin FROM pg_depend WHERE classid = 'pg_type'::regclass AND refclassid = 'pg_class'::regclass
                    AND refobjid = ?::oid AND deptype = 'i')
            LIMIT 1
            """;

    private record Member(long oid, boolean isPartitioned) {}

    private final ControlConnection control;
    private final TableHistory history;
    private final MaskTracker tracker;
    private final Masks masks;
    private final List<NamePattern> allowedClear;
    private final List<Table> undecidedTables = new ArrayList<>();

    DerivedTables(ControlConnection control, TableHistory history, MaskTracker tracker, List<String> allowedClear) {
        this.control = control;
        this.history = history;
        this.tracker = tracker;
        this.masks = tracker.masks();
        this.allowedClear = allowedClear.stream().map(NamePattern::new).toList();
    }

    /** Returns the state for a table that appears without DDL that shows how it was created. */
    static State stateForUnknownOrigin(Masks masks) {
        return masks.isEmpty() ? State.STALE : State.UNCHECKED;
    }

    /**
     * Returns the state in which a table that this command adds to the stream must wait, or empty if it may be
     * delivered. The masks must have been updated for the table.
     */
    Optional<State> restrictedState(DdlEventBuilder eventBuilder, Table table, boolean created) {
        if (masks.isEmpty() || isDecided(table)) {
            return Optional.empty();
        }
        if (!created || (eventBuilder.sources().isEmpty() && !eventBuilder.createsTableFromQuery())) {
            return Optional.of(State.UNCHECKED);
        }
        // LIKE preserves the column names, so a pattern such as *.email is enough to cover the new table.
        boolean safe = (!eventBuilder.createsTableFromQuery() && isCovered(table))
                || eventBuilder.sources().filter(this::areUnmasked).isPresent();
        return safe ? Optional.empty() : Optional.of(State.UNDECIDED);
    }

    /**
     * Returns whether a snapshot may send the table's rows. If not, the table is remembered for
     * {@link #requireDecisions}.
     *
     * @param reader a connection that uses the snapshot, and has locked the table
     */
    boolean maySend(StreamTable known, Table table, PgConnection reader) {
        if (!known.mayHoldMaskedValues()) {
            return true;
        }
        tracker.learnFromCatalog(table.oid());
        boolean safe = isDecided(table)
                || (known.state() == State.UNCHECKED
                        && columnsLackingMasks(table).isEmpty()
                        && !wasFilledAtCreation(table, reader));
        if (!safe) {
            undecidedTables.add(table);
        }
        return safe;
    }

    /**
     * Throws if a snapshot has left out tables that wait for the user's decision. Call this after the snapshot has been
     * flushed.
     */
    void requireDecisions() {
        if (undecidedTables.isEmpty()) {
            return;
        }
        Table first = undecidedTables.get(0);
        List<String> lacking = columnsLackingMasks(first);
        String example = (lacking.isEmpty()
                        ? List.of("COLUMN")
                        : lacking.stream().map(Sql::readable).toList())
                .stream().map(column -> "--mask " + first.name() + "." + column).collect(joining(" "));
        throw PgtandemException.blocked(Problem.of(
                "these new tables may hold masked values, and wait for a decision: "
                        + Lists.abbreviate(
                                undecidedTables.stream().map(Table::name).toList()),
                "Each was, or may have been, made from a masked table. None of their rows has been sent. The columns of "
                        + first.name() + " are "
                        + Lists.abbreviate(
                                columnNames(first).stream().map(Sql::readable).toList()) + ".",
                "Start again with a mask for each column that needs one, as in " + example + ". Or add --allow-clear "
                        + first.name() + " to send its other columns as they are, or drop the table."
                        + " A Kafka connector has the settings mask and allow.clear."));
    }

    /**
     * Returns whether the user has decided on the table. A mask that only happens to match the table's name does not
     * count, because the query that filled the table may have renamed a column.
     */
    private boolean isDecided(Table table) {
        return allowedClear.stream().anyMatch(pattern -> pattern.matchesInAnySchema(table.name()))
                || (isCovered(table) && (!table.parents().isEmpty() || masks.hasExplicitMasksFor(table)));
    }

    private boolean isCovered(Table table) {
        return masks.masksAnyColumnOf(table.oid()) && columnsLackingMasks(table).isEmpty();
    }

    /** Returns the table's unmasked columns that have the same name as a masked column. */
    private List<String> columnsLackingMasks(Table table) {
        return columnNames(table).stream()
                .filter(column -> masks.isMaskedColumnName(column) && !masks.covers(table.oid(), column))
                .toList();
    }

    private boolean areUnmasked(TableSources sources) {
        return sources.relations().stream()
                        .allMatch(name -> isUnmasked(name, sources.subqueries().contains(name)))
                && (sources.calls().isEmpty()
                        || control.query(source -> source.queryStrings(FUNCTIONS_THAT_MAY_READ, sources.calls()))
                                .isEmpty());
    }

    /**
     * Returns whether every relation with this name, in any schema, now or at the stream's position, is a table that we
     * send unmasked. A view never qualifies, because its definition may have been replaced since.
     */
    private boolean isUnmasked(String name, boolean mayBeSubquery) {
        Set<Member> members = new HashSet<>(control.query(
                source -> source.query(RELATIONS, row -> new Member(row.number(1), row.flag(2)), name)));
        history.all().stream()
                .filter(table -> table.layout().name().name().equals(name))
                .forEach(table -> members.add(new Member(table.oid(), false)));
        return (mayBeSubquery || !members.isEmpty()) && members.stream().allMatch(this::isUnmasked);
    }

    private boolean isUnmasked(Member member) {
        return !masks.masksAnyColumnOf(member.oid())
                && (member.isPartitioned()
                        || history.find(member.oid())
                                .filter(table -> !table.mayHoldMaskedValues())
                                .isPresent());
    }

    private static boolean wasFilledAtCreation(Table table, PgConnection reader) {
        return reader.queryBoolean(
                FILLED_AT_CREATION.formatted(reader.queryString("SELECT ?::oid::regclass::text", table.oid())),
                table.oid());
    }

    private static List<String> columnNames(Table table) {
        return table.columns().stream().map(Column::name).toList();
    }
}
