package org.pgtandem.internal.pg.catalog;

/**
 * The objects that pg_repack creates while it works on a table, and leaves behind if it is killed. They are a trigger
 * on the table and, in pg_repack's schema, a type, a log table and a second copy of the rows. None of them is
 * replicated: only that pg_repack process uses them, and the table has the same rows afterwards.
 */
public final class RepackObjects {
    /** A query for the OID of the extension's schema, if it is installed. */
    public static final String SCHEMA = """
            SELECT objid FROM pg_catalog.pg_depend JOIN pg_catalog.pg_extension repack ON repack.oid = refobjid
            WHERE extname = 'pg_repack' AND refclassid = repack.tableoid AND deptype = 'e' AND classid = 'pg_catalog.pg_namespace'::pg_catalog.regclass
            """;

    /** A query for the catalogs and OIDs of those objects, without dependent parts such as indexes. */
    public static final String OBJECTS = """
            SELECT classid, objid FROM pg_depend d
            WHERE refclassid = 'pg_namespace'::regclass AND refobjid IN (@SCHEMA@) AND classid IN ('pg_class'::regclass, 'pg_type'::regclass)
                AND NOT EXISTS (SELECT FROM pg_depend e WHERE (e.classid, e.objid, e.deptype) = (d.classid, d.objid, 'e'))
            UNION ALL SELECT t.tableoid, t.oid FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid WHERE pronamespace IN (@SCHEMA@)
            """.replace("@SCHEMA@", SCHEMA);

    private RepackObjects() {}
}
