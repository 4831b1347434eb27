package org.pgtandem.internal.mapping;

import java.util.Collection;
import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.TableName;

/** Finds the generated columns and sequences that reveal a column's values, according to the current catalog. */
final class ColumnDependents {
    /**
     * Selects generated columns with their inputs. Up to version 14 the dependency belongs to the column itself, and
     * from 15 to its expression.
     */
    private static final String GENERATED = """
            SELECT g.attrelid, g.attname, g.attnum, ARRAY(
                SELECT attname FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
                WHERE refclassid = 'pg_class'::regclass AND refobjid = g.attrelid AND refobjsubid <> g.attnum
                    AND (classid, objid, objsubid) IN (('pg_attrdef'::regclass, d.oid, 0), ('pg_class'::regclass, g.attrelid, g.attnum)))
            FROM pg_attribute g JOIN pg_attrdef d ON adrelid = g.attrelid AND adnum = g.attnum
            WHERE g.attrelid = ANY (?::oid[]) AND g.attgenerated <> '' AND NOT g.attisdropped
            """;

    /** Selects the sequences that a column owns, or that its default uses. */
    private static final String SEQUENCES = """
            SELECT attrelid, attname, nspname, relname FROM (
                SELECT objid, refobjid, refobjsubid FROM pg_depend
                WHERE classid = 'pg_class'::regclass AND refclassid = classid AND refobjid = ANY (?::oid[])
                UNION SELECT refobjid, adrelid, adnum FROM pg_attrdef d JOIN pg_depend ON classid = d.tableoid AND objid = d.oid
                WHERE refclassid = 'pg_class'::regclass AND adrelid = ANY (?::oid[])) uses (sequence, relation, number)
            JOIN pg_attribute ON attrelid = relation AND attnum = number
            JOIN pg_class s ON s.oid = sequence AND relkind = 'S' JOIN pg_namespace n ON n.oid = relnamespace
            """;

    /**
     * A generated column.
     *
     * @param inputs the columns that its expression reads
     */
    record Generated(long table, String name, int number, List<String> inputs) {}

    record Sequence(long table, String column, TableName name) {}

    private ColumnDependents() {}

    static List<Generated> generated(PgConnection source, Collection<Long> tables) {
        return source.query(
                GENERATED,
                row -> new Generated(row.number(1), row.text(2), (int) row.number(3), row.textArray(4)),
                tables);
    }

    static List<Sequence> sequences(PgConnection source, Collection<Long> tables) {
        return source.query(
                SEQUENCES,
                row -> new Sequence(row.number(1), row.text(2), new TableName(row.text(3), row.text(4))),
                tables,
                tables);
    }
}
