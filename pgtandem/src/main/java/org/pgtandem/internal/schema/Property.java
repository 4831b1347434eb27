package org.pgtandem.internal.schema;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.UUID;

/**
 * The value of one property of an object. The constants are the properties' keys. A property that is false is absent.
 *
 * @param text the value as the server prints it under an empty search path
 * @param token changes when the property does, and only then. The text also changes when an object that it names is
 *     renamed. Tokens can be compared only within one database
 */
public record Property(String text, String token) {
    public static final String OWNER = "owner";
    public static final String COMMENT = "comment";

    /** A query, an expression, a partition bound or a sequence's options; for some kinds, the whole CREATE statement. */
    public static final String DEFINITION = "definition";

    /** A data type; a constraint's {@code contype}; what default privileges apply to; the name of another kind. */
    public static final String TYPE = "type";

    /** Empty, or {@code NOT VALID}. */
    public static final String NOT_NULL = "not null";

    /** The name of the NOT NULL constraint, from PostgreSQL 18. */
    public static final String NOT_NULL_NAME = "not null name";

    /** Whether a table that inherits a NOT NULL constraint also defines it itself, from PostgreSQL 18. */
    static final String NOT_NULL_LOCAL = "not null local";

    /** Whether a NOT NULL constraint comes from a parent table, from PostgreSQL 18. */
    static final String NOT_NULL_INHERITED = "not null inherited";

    public static final String GENERATED = "generated";

    /** What the rows that are older than a column have in it, as an array of one element. */
    public static final String MISSING_VALUE = "missing value";

    /** The highest {@code attnum} that a table has used, dropped columns included. */
    public static final String LAST_COLUMN = "last column";

    public static final String REPLICA_IDENTITY = "replica identity";
    public static final String UNLOGGED = "unlogged";
    public static final String PARTITION_KEY = "partition key";
    public static final String COMPRESSION = "compression";
    public static final String NOT_VALID = "not valid";
    public static final String UNIQUE = "unique";

    /** The roles that a definition names, as an array. */
    public static final String ROLES = "roles";

    /** The prefix of a privilege's key, which continues with the privilege, a space, and the role or nothing for PUBLIC. */
    public static final String GRANT = "grant ";

    /** The prefix of the key of a privilege that the owner lacks, which continues with the privilege. */
    public static final String WITHHELD = "withheld ";

    /** The prefix of a storage parameter's key. */
    static final String OPTION = "option ";

    /** The roles that have privileges, in the order of the ACL and separated by zeros. Its token never changes. */
    static final String GRANTEES = "grantees";

    /** The privileges that a role other than the owner has granted. The differ grants them in the owner's name. */
    public static final String OTHER_GRANTORS = "other grantors";

    /** What an object has that the differ cannot write, such as a tablespace or the type of a typed table. */
    public static final String UNKNOWN = "unknown";

    /** The keys of the storage parameters, in their order and separated by commas, if there are several. */
    static final String OPTIONS = "options";

    static final String COLLATION = "collation";
    static final String STATISTICS = "statistics";
    static final String STORAGE = "storage";

    /** The storage of a column's type, if the column has another {@link #STORAGE}. */
    static final String TYPE_STORAGE = "type storage";

    static final String ACCESS_METHOD = "access method";
    static final String ROW_SECURITY = "row security";
    static final String FORCED_ROW_SECURITY = "forced row security";
    static final String CLUSTERED = "clustered";
    public static final String ARGUMENTS = "arguments";
    static final String VERSION = "version";
    static final String POSITION = "position";

    /** A trigger's or rule's firing mode, unless it is the default. */
    static final String STATE = "state";

    /** Whether a part comes from a parent table. It may be {@link #LOCAL} too. */
    static final String INHERITED = "inherited";

    /** Whether a table defines a part itself, or default privileges are for one schema. */
    static final String LOCAL = "local";

    /** Whether an index was made by a constraint, and so is created, renamed and dropped with it. */
    static final String OF_CONSTRAINT = "of constraint";

    /** For the sequence of an identity column: ALWAYS or BY DEFAULT. */
    public static final String IDENTITY = "identity";

    /** The table of an identity's sequence, or the parent in an inheritance. */
    public static final String OF_TABLE = "of table";

    static final String OF_COLUMN = "of column";

    private static final int LONGEST_TOKEN = 36;

    /** Replaces a long token with its hash, because tokens are stored. */
    public Property {
        if (token.length() > LONGEST_TOKEN) {
            token = UUID.nameUUIDFromBytes(token.getBytes(UTF_8)).toString();
        }
    }

    public static Property of(String text) {
        return new Property(text, text);
    }

    /** Returns the role that a {@link #GRANT} key names, or an empty string for PUBLIC. */
    public static String granteeOf(String key) {
        return key.substring(key.indexOf(' ', GRANT.length()) + 1);
    }

    /** Whether a key is that of an owner, a comment or a privilege. */
    public static boolean isAnnotation(String key) {
        return key.equals(OWNER)
                || key.equals(COMMENT)
                || key.startsWith(GRANT)
                || key.startsWith(WITHHELD)
                || key.equals(GRANTEES)
                || key.equals(OTHER_GRANTORS);
    }
}
