package org.pgtandem.internal.source.ddl;

import static java.util.stream.Collectors.joining;

import java.util.function.LongPredicate;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;

/** Rewrites statements that may say CONCURRENTLY, so that they produce the same schema inside a transaction. */
public final class WithoutConcurrently {
    private WithoutConcurrently() {}

    /**
     * Rewrites a CREATE INDEX. An index that the statement does not name gets the name that it has on the source.
     * Another database might choose a different name, as when a failed build has left an index behind on the source.
     */
    public static SqlText rewriteCreateIndex(DdlCommand command, SqlText statement) {
        int start = statement.find("index") + 1;
        int name = statement.hasAt(start, "concurrently") ? start + 1 : start;
        if (statement.hasAt(name, "on")) {
            return statement.replacing(
                    start, name, command.indexName().map(Sql::identifier).orElse(""));
        }
        return name == start ? statement : statement.replacing(start, name, "");
    }

    public static boolean detachesConcurrently(SqlText statement) {
        int last = statement.size() - 1;
        return statement.contains("detach", "partition")
                && (statement.hasAt(last, "concurrently") || statement.hasAt(last, "finalize"));
    }

    /**
     * Rewrites a DETACH PARTITION ... CONCURRENTLY or FINALIZE. Unlike the plain form, it leaves the partition's bounds
     * behind as a CHECK constraint, so the result adds the CHECK constraints that the table has on the source.
     *
     * @param exists tests whether the other database has a table, given its OID on the source
     */
    public static SqlText rewriteDetach(DdlCommand command, SqlText statement, LongPredicate exists) {
        String checks = command.relations().values().stream()
                .filter(table -> exists.test(table.oid()))
                .flatMap(table -> table.checks().entrySet().stream()
                        .map(check -> "; DO "
                                + Sql.literal(
                                        "BEGIN ALTER TABLE " + table.name().sql() + " ADD CONSTRAINT "
                                                + Sql.identifier(check.getKey()) + " " + check.getValue()
                                                + "; EXCEPTION WHEN duplicate_object THEN NULL; END")))
                .collect(joining());
        return SqlText.of(statement.textBetween(0, statement.size() - 1) + checks);
    }
}
