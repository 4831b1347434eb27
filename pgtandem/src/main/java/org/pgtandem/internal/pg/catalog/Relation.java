package org.pgtandem.internal.pg.catalog;

import java.util.List;

/**
 * A user's table, view or sequence on the source, as far as patterns are concerned.
 *
 * @param kind {@code pg_class.relkind}
 * @param visible whether the connecting role's own search path finds it
 * @param parents what it inherits from or is a partition of
 */
public record Relation(long oid, TableName name, char kind, boolean visible, boolean partition, List<Long> parents) {
    private static final String IN_USERS_SCHEMA =
            "nspname !~ '^(pg_|information_schema$|pgtandem$)' AND n.oid NOT IN (" + RepackObjects.SCHEMA + ")";

    private static final String IN_EXTENSION = """
            EXISTS (SELECT FROM pg_catalog.pg_depend WHERE classid = 'pg_catalog.pg_class'::pg_catalog.regclass AND objid = c.oid AND deptype = 'e')
            """;

    private static final String NOT_PROVIDERS = " AND c.relowner NOT IN (" + CloudProviders.OPERATORS + ") ";

    /** The relation, and for a sequence the table that owns it. */
    static final String ITSELF_AND_OWNER = """
            ARRAY(SELECT refobjid FROM pg_catalog.pg_depend WHERE c.relkind = 'S' AND classid = 'pg_catalog.pg_class'::pg_catalog.regclass
                AND objid = c.oid AND refclassid = classid AND deptype IN ('a', 'i')) || c.oid
            """;

    /** A condition on {@code pg_class c} and {@code pg_namespace n} that leaves the users' own relations. */
    public static final String IS_USERS = IN_USERS_SCHEMA + " AND NOT " + IN_EXTENSION + NOT_PROVIDERS;

    /**
     * The same, with those members of extensions that are treated as a user's: the tables that we publish, their
     * sequences, and partitioned tables, which hold no rows of their own. We publish only tables that an extension has
     * adopted, never those that its script makes.
     */
    public static final String IS_USERS_OR_ADOPTED =
            IN_USERS_SCHEMA + " AND (NOT " + IN_EXTENSION + """
            OR c.relkind = 'p' OR EXISTS (
                SELECT FROM pg_catalog.pg_publication_rel JOIN pg_catalog.pg_publication ours ON ours.oid = prpubid
                WHERE pubname ~ '^pgtandem_' AND prrelid = ANY (
            """ + ITSELF_AND_OWNER + ")))" + NOT_PROVIDERS;

    static final String IS_MEMBER = IN_USERS_SCHEMA + " AND " + IN_EXTENSION;

    /** The members of extensions that are not treated as a user's. */
    static final String IS_EXTENSIONS = IS_MEMBER + " AND NOT (" + IS_USERS_OR_ADOPTED + ")";

    /** Whether it holds rows itself. */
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
