package org.pgtandem.internal.target.constraints;

/**
 * Keeps {@linkplain SuspendedConstraints suspended} foreign keys attached to the right columns across a dump and
 * restore. The columns are stored by number, so that renames do not matter, but a restore renumbers them. So their
 * names are stored too, with two values that reveal a restore: the table's OID and the number of dropped columns.
 */
final class SuspendedForeignKeyColumns {
    private static final String LISTS =
            "(VALUES ('conkey', relation), ('confdelsetcols', relation), ('confkey', referenced)) lists (list, holder)";

    private static final String DROPPED =
            "(SELECT count(*) FROM pg_attribute WHERE attrelid IN (relation, referenced) AND attisdropped)";

    private static final String NAMES = """
            jsonb_build_object('holder', relation::oid::int8, 'dropped', @DROPPED@, 'names', (
                SELECT jsonb_object_agg(list, ARRAY(
                    SELECT attname FROM jsonb_array_elements_text(facts -> list) WITH ORDINALITY listed (number, place)
                    JOIN pg_attribute ON attrelid = holder AND attnum = listed.number::int2 ORDER BY place))
                FROM @LISTS@ WHERE jsonb_typeof(facts -> list) = 'array'))
            """.replace("@DROPPED@", DROPPED).replace("@LISTS@", LISTS);

    /**
     * SQL that recomputes the column numbers from the names if the database was restored, and then stores the current
     * names.
     */
    static final String REFRESH =
            """
            UPDATE pgtandem.held SET facts = facts || (
                SELECT jsonb_object_agg(list, ARRAY(
                    SELECT coalesce(attnum, 0) FROM jsonb_array_elements_text(facts -> 'names' -> list) WITH ORDINALITY listed (name, place)
                    LEFT JOIN pg_attribute ON attrelid = holder AND attname = listed.name::name ORDER BY place))
                FROM @LISTS@ WHERE facts -> 'names' -> list IS NOT NULL)
            WHERE kind = 'key' AND ((facts ->> 'holder')::int8 <> relation::oid::int8 OR (facts ->> 'dropped')::int > @DROPPED@);
            UPDATE pgtandem.held SET facts = facts || @NAMES@ WHERE kind = 'key' AND facts <> facts || @NAMES@
            """.replace("@NAMES@", NAMES).replace("@DROPPED@", DROPPED).replace("@LISTS@", LISTS);

    private SuspendedForeignKeyColumns() {}
}
