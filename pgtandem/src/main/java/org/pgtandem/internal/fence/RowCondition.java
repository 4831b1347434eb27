package org.pgtandem.internal.fence;

import java.util.concurrent.atomic.AtomicReference;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.RandomIds;

/**
 * Converts a row filter to a trigger's WHEN condition, in which each column must be qualified by OLD or NEW. The server
 * does the qualifying: it prints the filter as part of a view, which is never queried and is rolled back.
 */
final class RowCondition {
    private final String alias = "row_" + RandomIds.next();
    private final String given;
    private final Lazy<String> printed;

    RowCondition(PgConnection connection, TableName table, SelectedTable selected) {
        this.given = selected.filter();
        this.printed =
                new Lazy<>(() -> print(connection, table, selected.published().get()));
    }

    String asGiven() {
        return given;
    }

    /**
     * Returns the condition with its columns qualified by {@code row}, which is "old" or "new". The first call must be
     * outside a transaction.
     */
    String qualifiedBy(String row) {
        return "(" + printed.get().replace(alias + ".", row + ".") + ")";
    }

    private String print(PgConnection connection, TableName table, String condition) {
        String view = "pgtandem." + alias;
        // With a second relation in FROM, every version qualifies the columns when it prints the view.
        String other = alias + "_other";
        AtomicReference<String> definition = new AtomicReference<>("");
        connection.runAndRollBack(() -> OwnSchema.withoutEventTriggers(connection, () -> {
            connection.execute("SET LOCAL lock_timeout = 0; CREATE VIEW " + view + " AS SELECT FROM ONLY " + table.sql()
                    + " " + alias + ", (SELECT) " + other + " WHERE (" + condition + ")");
            definition.set(connection.queryString("SELECT pg_get_viewdef(?::regclass)", view));
        }));
        String text = definition.toString();
        return text.substring(text.indexOf("WHERE ", text.indexOf(other)) + "WHERE ".length(), text.lastIndexOf(';'));
    }
}
