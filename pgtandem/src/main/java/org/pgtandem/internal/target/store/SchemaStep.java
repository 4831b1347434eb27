package org.pgtandem.internal.target.store;

import java.util.Collections;
import java.util.List;
import java.util.Locale;

/**
 * A part of the schema that has still to be created on the target, usually a statement from pg_dump.
 *
 * @param number orders the steps so that each comes after those it depends on
 * @param kind pg_dump's name for the kind of object, or one of the constants here
 * @param tables the source OIDs of the tables that the step waits for
 * @param prerequisites the numbers of the steps that the step waits for
 */
public record SchemaStep(
        long number,
        Stage stage,
        String kind,
        String name,
        String script,
        List<Long> tables,
        List<Long> prerequisites) {
    /** The kind of step that validates a foreign key which was added as NOT VALID. */
    public static final String VALIDATE = "VALIDATION OF";

    public static final String ANALYZE = "STATISTICS OF";
    /**
     * The kind of step that refreshes a materialized view. As with {@link #ANALYZE}, the script is only the relation's
     * name.
     */
    public static final String REFRESH = "ROWS OF MATERIALIZED VIEW";

    public static final String NOT_NULL = "NOT NULL ON";

    /**
     * The kind of step that restores the constraints which a copy has bypassed, as far as the rows satisfy them. The
     * script is empty.
     */
    public static final String RESTORE_BYPASSED = "RETURN OF";

    public static final String LARGE_OBJECTS = "COPY OF";

    /**
     * The kind of step that creates a user mapping. Its options can contain a password, so the script is empty and the
     * options are read from the source when the step runs.
     */
    public static final String USER_MAPPING = "USER MAPPING";

    /**
     * The kind of step that grants privileges to the role which owns the code under {@code --no-owner}. The script is
     * empty, and the privileges are read from the source when the step runs.
     */
    public static final String CODE_OWNER = "PRIVILEGES OF";

    /**
     * The kind of step that builds an index in the background, on a table that is in use. The script is the CREATE INDEX
     * statement, and perhaps a COMMENT. Its stage is {@link Stage#INDEX}, in case the table is copied again.
     *
     * @see PendingIndex
     */
    public static final String NEW_INDEX = "NEW INDEX";

    /** Says when a step runs. */
    public enum Stage {
        /** The step runs before any rows are copied. */
        DEFINITION,
        /** The copy of the step's one table runs it, after loading the rows. */
        INDEX,
        /** The step runs once its tables are ready and its prerequisites are done. */
        FINISH,
        /** The step runs once all tables are ready and all earlier steps are done. */
        LAST
    }

    /**
     * Whether this step may need the index that another builds in the background. A dump's step does not list that as a
     * prerequisite, since it was planned apart.
     */
    public boolean mayNeed(SchemaStep other) {
        return other.kind.equals(NEW_INDEX) && stage == Stage.FINISH && !Collections.disjoint(tables, other.tables);
    }

    @Override
    public String toString() {
        return kind.toLowerCase(Locale.ROOT) + " " + name;
    }
}
