package org.pgtandem.internal.target.ddl;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;

/**
 * Translates a stream's DDL for a sink's target. A stream event has less detail than a {@link DdlCommand}, so some
 * statements that {@link CrossVersionReplay} could adjust fail here.
 */
public final class StreamedScript {
    /**
     * Finds user-defined functions that a built-in function hides. An extension's function, such as gen_random_uuid, is
     * ignored: it is the same function from before it became built in.
     */
    private static final String HIDDEN = """
            SELECT own.oid::regprocedure::text FROM pg_proc own JOIN pg_proc built_in USING (proname, proargtypes)
            WHERE proname = ANY (?::name[]) AND built_in.pronamespace = 'pg_catalog'::regnamespace AND own.oid <> built_in.oid
                AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = own.tableoid AND objid = own.oid AND deptype = 'e')
            """;

    private final PgConnection target;
    private final Dialect dialect;
    private final SqlText script;

    public StreamedScript(PgConnection target, int sourceMajor, String script, boolean backslashEscapes) {
        this.target = target;
        this.dialect = new Dialect(sourceMajor, target.major());
        this.script = new SqlText(script, backslashEscapes);
    }

    /** Returns a sentence that says why the script cannot be translated for the target, or empty if it can. */
    public Optional<String> obstacle() {
        if (dialect.isSameVersion()) {
            return Optional.empty();
        }
        return dialect.obstacle(script)
                .or(() -> target.queryFirst(
                        HIDDEN,
                        row -> "The source may have meant " + row.text(1)
                                + ", which a built-in function hides on the target.",
                        FunctionCalls.unqualifiedIn(script)));
    }

    /**
     * Returns the translated script, or an empty string if no part of it applies to the target.
     *
     * @param relations the SQL names of the relations that the command changed
     */
    public String translate(List<String> relations) {
        if (dialect.isSameVersion()) {
            return script.text();
        }
        return withoutDropsOfNotNull(relations)
                .map(remaining -> dialect.translate(NotNullClauses.translate(remaining, dialect, Set.of()))
                        .text())
                .orElse("");
    }

    /**
     * Removes each DROP CONSTRAINT IF EXISTS that would drop a NOT NULL on the target. It cannot have done so on the
     * source, where a NOT NULL has no name.
     */
    private Optional<SqlText> withoutDropsOfNotNull(List<String> relations) {
        if (!dialect.onlyTargetHas(NotNullClauses.NAMED_ON_TABLES)
                || !script.hasAt(0, "alter", "table")
                || !script.contains("drop", "constraint", "if", "exists")) {
            return Optional.of(script);
        }
        List<String> notNulls = target.queryStrings(
                "SELECT conname FROM pg_constraint WHERE contype = 'n' AND conrelid IN (SELECT to_regclass(unnest(?::text[])))",
                relations);
        return AlterTable.mapActions(
                script,
                action -> Optional.of(action)
                        .filter(unused -> !action.hasAt(0, "drop", "constraint", "if", "exists")
                                || !notNulls.contains(action.token(4).value())));
    }
}
