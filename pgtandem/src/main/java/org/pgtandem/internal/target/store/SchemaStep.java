package org.pgtandem.internal.target.store;

import java.util.List;
import java.util.Locale;

/**
 * A piece of the schema that the target does not have yet.
 *
 * @param number its place in an order that works
 * @param kind pg_dump's word for the kind of object, or one of the constants here
 * @param tables the source OIDs of the tables that it waits for
 * @param prerequisites the numbers of the steps that it waits for
 */
public record SchemaStep(
        long number,
        Stage stage,
        String kind,
        String name,
        String script,
        List<Long> tables,
        List<Long> prerequisites) {
    /** Checks a foreign key that was added as NOT VALID. */
    public static final String VALIDATE = "VALIDATION OF";

    public static final String ANALYZE = "STATISTICS OF";
    /** Like that of {@link #ANALYZE}, its script is only the relation's name. */
    public static final String REFRESH = "ROWS OF MATERIALIZED VIEW";

    public static final String NOT_NULL = "NOT NULL ON";

    /** Puts back the constraints that a copy has set aside, as far as the rows allow. The script is empty. */
    public static final String RETURN = "RETURN OF";

    public static final String LARGE_OBJECTS = "COPY OF";

    /** Its options can hold a password, so they are read from the source when needed, and the script is empty. */
    public static final String USER_MAPPING = "USER MAPPING";

    /** Those of the role that {@code --no-owner} gives code to. They too are read from the source, and the script is empty. */
    public static final String CODE_OWNER = "PRIVILEGES OF";

    /** When a step runs. */
    public enum Stage {
        /** Before any rows are copied. */
        DEFINITION,
        /** By the copy of its one table, after the rows. */
        INDEX,
        /** Once its tables are ready and its prerequisites done. */
        FINISH,
        /** Once all tables are ready and all steps before it done. */
        LAST
    }

    @Override
    public String toString() {
        return kind.toLowerCase(Locale.ROOT) + " " + name;
    }
}
