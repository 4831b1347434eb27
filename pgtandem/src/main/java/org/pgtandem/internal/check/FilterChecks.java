package org.pgtandem.internal.check;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.NamePattern;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.source.PublishedTable;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.TableFilter;

/**
 * Checks that filters name existing tables and columns, and can be published without making writes on the source fail.
 */
public final class FilterChecks {
    private static final String PROBE_PUBLICATION = "pgtandem_trial";

    /**
     * Earlier releases ignore a column list in old rows. Such a row has more columns than its relation message
     * describes, so its key would be read from the wrong columns.
     */
    private static final int FIRST_WITH_SOUND_COLUMN_LISTS = 150_002;

    private static final String INPUTS_OF_GENERATED = """
            SELECT DISTINCT input.attname FROM pg_attribute g JOIN pg_attrdef d ON (adrelid, adnum) = (g.attrelid, g.attnum)
            JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid AND refobjid = adrelid
            JOIN pg_attribute input ON input.attrelid = adrelid AND input.attnum = refobjsubid AND input.attgenerated = ''
            WHERE g.attrelid = ?::oid AND g.attgenerated <> ''
            """;

    private FilterChecks() {}

    /**
     * Returns the filters by the OIDs of the tables that they name. Refuses a name that matches no table, because a
     * misspelt filter would let all rows and columns be replicated.
     */
    public static Map<Long, Filter> resolve(Relations relations, List<TableFilter> given) {
        Map<Long, Filter> filters = new HashMap<>();
        for (TableFilter each : given) {
            NamePattern pattern = new NamePattern(each.table());
            List<Relation> tables = relations.all().stream()
                    .filter(relation -> relation.isTable() && pattern.matches(relation))
                    .toList();
            if (tables.isEmpty()) {
                throw PgtandemException.refused(
                        "a filter is given for " + each.table() + ", which matches no table on the source",
                        null,
                        NamePattern.HINT);
            }
            for (Relation table : tables) {
                if (filters.put(table.oid(), Filter.of(each)) != null) {
                    throw PgtandemException.refused(
                            "two filters are given for table " + table.name(), null, "Make them one.");
                }
            }
        }
        return filters;
    }

    /** Refuses a later run whose filters differ from those with which the tables were copied. */
    public static void requireSameFilters(PgConnection source, TableStore tables, List<TableFilter> given) {
        if (given.isEmpty()) {
            return;
        }
        Relations relations = new Relations(source);
        Mapping mapping = Mapping.IDENTITY.withFilters(resolve(relations, given));
        for (StoredTable table : tables.all()) {
            Filter wanted = relations
                    .find(table.oid())
                    .map(relation -> mapping.filterOf(relations, relation))
                    .orElse(Filter.NONE);
            if (!wanted.isNone() && !wanted.equals(table.mapping().filter())) {
                throw PgtandemException.refused(
                        "table " + table.name() + " is replicated under another filter than the one given",
                        null,
                        "To change it, run `pgtandem remove` and `pgtandem add --replace` for the table, with the new filter in the config file.");
            }
        }
    }

    /**
     * Blocks replication if the table has changed since its filter was checked, and can no longer be published with it.
     */
    public static void requirePublishable(PgConnection source, Table table, Filter filter) {
        obstacle(source, table, filter).ifPresent(problem -> {
            throw PgtandemException.blocked(problem);
        });
    }

    /** Returns why the table cannot be published with this filter, or empty if it can. */
    static Optional<Problem> obstacle(PgConnection source, Table table, Filter filter) {
        if (filter.isNone()) {
            return Optional.empty();
        }
        if (source.major() < 15) {
            return problem(table, "needs PostgreSQL 15 or later on the source", null, "Remove the filter.");
        }
        return columnObstacle(source, table, filter)
                .or(() -> filter.condition().isEmpty() || table.unlogged()
                        ? Optional.empty()
                        : conditionObstacle(source, table, filter));
    }

    private static Optional<Problem> columnObstacle(PgConnection source, Table table, Filter filter) {
        if (filter.columns().isEmpty()) {
            return Optional.empty();
        }
        if (source.queryLong("SELECT current_setting('server_version_num')::int") < FIRST_WITH_SOUND_COLUMN_LISTS) {
            return problem(
                    table,
                    "needs PostgreSQL 15.2 or later on the source",
                    "Earlier releases ignore a column list in old rows, so DELETEs could be lost.",
                    "Update the source, or remove the column list.");
        }
        List<String> unknown = filter.columns().stream()
                .filter(name -> table.findColumn(name).isEmpty())
                .toList();
        if (!unknown.isEmpty()) {
            return problem(
                    table,
                    "lists columns that it does not have: " + Lists.abbreviate(unknown),
                    null,
                    "Name them exactly, without quotes.");
        }
        if (!table.unlogged() && filter.omitsIdentityOf(table)) {
            return problem(
                    table,
                    "would make its UPDATEs and DELETEs fail on the source",
                    "A column list must include the table's key, and cannot be used with REPLICA IDENTITY FULL or without a key.",
                    table.key().isEmpty() || table.replicaIdentity() == 'f'
                            ? "Give the table a primary key as its replica identity."
                            : "Add " + Lists.abbreviate(table.key()) + " to the list.");
        }
        List<String> inputs = source.queryStrings(INPUTS_OF_GENERATED, table.oid()).stream()
                .filter(name -> !filter.columns().contains(name))
                .toList();
        return inputs.isEmpty()
                ? Optional.empty()
                : problem(
                        table,
                        "leaves out columns from which others are generated: " + Lists.abbreviate(inputs),
                        "The target would compute other values.",
                        "Add them to the list.");
    }

    /**
     * Returns what is wrong with a row filter. The server validates it: we create a publication with it, and roll that
     * back.
     */
    private static Optional<Problem> conditionObstacle(PgConnection source, Table table, Filter filter) {
        List<String> used;
        String name = PROBE_PUBLICATION + "_" + source.driver().getBackendPID();
        try {
            source.execute("BEGIN; SET LOCAL lock_timeout = '3s'; CREATE PUBLICATION " + name + " FOR TABLE "
                    + new PublishedTable(table, List.of(), filter.condition()).sql());
            used = Publication.rowFilterColumns(source, name, table);
        } catch (DatabaseException failure) {
            if (failure.isTransientOrDiskFull()) {
                throw failure;
            }
            return problem(
                    table,
                    "is not accepted",
                    failure.explanation(),
                    "Use only the table's own columns, constants, and built-in immutable functions.");
        } finally {
            source.execute("ROLLBACK");
        }
        List<String> nonKeyColumns = used.stream()
                .filter(column -> table.replicaIdentity() != 'f'
                        && !table.key().isEmpty()
                        && !table.key().contains(column))
                .toList();
        return nonKeyColumns.isEmpty()
                ? Optional.empty()
                : problem(
                        table,
                        "would make its UPDATEs and DELETEs fail on the source",
                        "The condition uses " + Lists.abbreviate(nonKeyColumns)
                                + ", which is not part of the replica identity.",
                        "Filter on key columns, or run ALTER TABLE " + table.name() + " REPLICA IDENTITY FULL first.");
    }

    private static Optional<Problem> problem(Table table, String complaint, @Nullable String detail, String hint) {
        return Optional.of(Problem.of("the filter of table " + table.name() + " " + complaint, detail, hint)
                .at(table.name().toString(), null, null));
    }
}
