package org.pgtandem.internal.source.ddl;

import static java.util.stream.Collectors.joining;

import java.util.function.LongPredicate;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;

/** Rewrites the statements that can have CONCURRENTLY, so that they leave the same schema inside a transaction. */
public final class WithoutConcurrently {
    private WithoutConcurrently() {}

    /**
     * An index that the statement does not name gets the source's name. Another database might choose another, as when a
     * failed build has left an index behind on the source.
     */
    public static SqlText indexCreation(DdlCommand command, SqlText statement) {
        int start = statement.find("index") + 1;
        int name = statement.has(start, "concurrently") ? start + 1 : start;
        if (statement.has(name, "on")) {
            return statement.replacing(
                    start, name, command.indexName().map(Sql::identifier).orElse(""));
        }
        return name == start ? statement : statement.replacing(start, name, "");
    }

    public static boolean detachesConcurrently(SqlText statement) {
        int last = statement.size() - 1;
        return statement.contains("detach", "partition")
                && (statement.has(last, "concurrently") || statement.has(last, "finalize"));
    }

    /**
     * Detaching CONCURRENTLY leaves the partition's bounds behind as a constraint, which the plain form does not.
     *
     * @param exists whether the other database has a table, by its OID on the source
     */
    public static SqlText detachment(DdlCommand command, SqlText statement, LongPredicate exists) {
        String checks = command.relations().values().stream()
                .filter(table -> exists.test(table.oid()))
                .flatMap(table -> table.checks().entrySet().stream()
                        .map(check -> "; DO "
                                + Sql.literal(
                                        "BEGIN ALTER TABLE " + table.name().sql() + " ADD CONSTRAINT "
                                                + Sql.identifier(check.getKey()) + " " + check.getValue()
                                                + "; EXCEPTION WHEN duplicate_object THEN NULL; END")))
                .collect(joining());
        return SqlText.of(statement.between(0, statement.size() - 1) + checks);
    }
}
