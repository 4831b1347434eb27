package org.pgtandem.internal.pg.catalog;

import java.util.List;

/**
 * A user's table, view or sequence on the source, with what is needed to match patterns against it.
 *
 * @param kind {@code pg_class.relkind}
 * @param visible whether the connecting role's own search path finds it
 * @param parents the OIDs of the tables that it inherits from or is a partition of
 */
public record Relation(long oid, TableName name, char kind, boolean visible, boolean partition, List<Long> parents) {
    private static final String IN_USER_SCHEMA =
            "nspname !~ '^(pg_|information_schema$|pgtandem$)' AND n.oid NOT IN (" + RepackObjects.SCHEMA + ")";

    private static final String IN_EXTENSION = """
            EXISTS (SELECT FROM pg_catalog.pg_depend WHERE classid = 'pg_catalog.pg_class'::pg_catalog.regclass AND objid = c.oid AND deptype = 'e')
            """;

    private static final String NOT_OWNED_BY_PROVIDER = " AND c.relowner NOT IN (" + CloudProviders.SUPERUSERS + ") ";

    /** SQL for an array with the OID of {@code pg_class c} and, if that is a sequence, of the table that owns it. */
    static final String SELF_AND_OWNING_TABLE = """
            ARRAY(SELECT refobjid FROM pg_catalog.pg_depend WHERE c.relkind = 'S' AND classid = 'pg_catalog.pg_class'::pg_catalog.regclass
                AND objid = c.oid AND refclassid = classid AND deptype IN ('a', 'i')) || c.oid
            """;

    /**
     * A condition on {@code pg_class c} and {@code pg_namespace n} that is true for users' relations. It excludes those
     * of the system, pgtandem, pg_repack, extensions and managed services.
     */
    public static final String IS_USER_RELATION = IN_USER_SCHEMA + " AND NOT " + IN_EXTENSION + NOT_OWNED_BY_PROVIDER;

    /**
     * Like {@link #IS_USER_RELATION}, but also true for the extension members that are treated as a user's: tables that we
     * publish, their sequences, and partitioned tables, which hold no rows of their own. We publish a member table only
     * if the extension adopted it after it was created, never if the extension's script creates it.
     */
    public static final String IS_USER_RELATION_OR_ADOPTED =
            IN_USER_SCHEMA + " AND (NOT " + IN_EXTENSION + """
            OR c.relkind = 'p' OR EXISTS (
                SELECT FROM pg_catalog.pg_publication_rel JOIN pg_catalog.pg_publication ours ON ours.oid = prpubid
                WHERE pubname ~ '^pgtandem_' AND prrelid = ANY (
            """ + SELF_AND_OWNING_TABLE + ")))" + NOT_OWNED_BY_PROVIDER;

    static final String IS_EXTENSION_MEMBER = IN_USER_SCHEMA + " AND " + IN_EXTENSION;

    /** A condition for the extension members that are not treated as a user's. */
    static final String IS_UNADOPTED_MEMBER = IS_EXTENSION_MEMBER + " AND NOT (" + IS_USER_RELATION_OR_ADOPTED + ")";

    /** Returns whether it is an ordinary table or a leaf partition, which holds rows itself. */
    public boolean isLeafTable() {
        return kind == 'r';
    }

    public String kindName() {
        return switch (kind) {
            case 'S' -> "sequence";
            case 'v' -> "view";
            case 'm' -> "materialized view";
            case 'f' -> "foreign table";
            default -> "table";
        };
    }

    public boolean isTable() {
        return kind == 'r' || kind == 'p';
    }
}
