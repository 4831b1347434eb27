package org.pgtandem.internal.target.ddl;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;

/**
 * Translates a stream's DDL for a sink's target. A stream tells less of a command than a {@link DdlCommand} does, so some of what
 * {@link CrossVersionReplay} mends fails here instead.
 */
public final class StreamedScript {
    /** An extension's, such as gen_random_uuid, is the built-in one under its earlier name. */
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

    /** Why the target cannot be given it, as a sentence. */
    public Optional<String> obstacle() {
        if (dialect.isWithinOneVersion()) {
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
     * Empty text if nothing of it is for the target.
     *
     * @param relations those that the command changed, as SQL names them
     */
    public String translate(List<String> relations) {
        if (dialect.isWithinOneVersion()) {
            return script.text();
        }
        return withoutDropsOfNotNull(relations)
                .map(rest -> dialect.translate(NotNullClauses.translate(rest, dialect, Set.of()))
                        .text())
                .orElse("");
    }

    /** On the source, a NOT NULL has no name to be dropped by. */
    private Optional<SqlText> withoutDropsOfNotNull(List<String> relations) {
        if (!dialect.gains(NotNullClauses.NAMED_ON_TABLES)
                || !script.has(0, "alter", "table")
                || !script.contains("drop", "constraint", "if", "exists")) {
            return Optional.of(script);
        }
        List<String> notNulls = target.queryStrings(
                "SELECT conname FROM pg_constraint WHERE contype = 'n' AND conrelid IN (SELECT to_regclass(unnest(?::text[])))",
                relations);
        return AlterTable.mapActions(
                script,
                action -> Optional.of(action)
                        .filter(unused -> !action.has(0, "drop", "constraint", "if", "exists")
                                || !notNulls.contains(action.token(4).value())));
    }
}
