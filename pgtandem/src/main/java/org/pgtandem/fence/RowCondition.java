package org.pgtandem.fence;

import java.util.concurrent.atomic.AtomicReference;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Lazy;
import org.pgtandem.state.OwnSchema;
import org.pgtandem.state.StoredSubscription;

/**
 * A row filter as a trigger's condition, in which each column must be qualified by OLD or NEW. The server does that: it
 * prints the filter as part of a view, which is never queried and is rolled back.
 */
final class RowCondition {
    private final String alias = "row_" + StoredSubscription.newId();
    private final String given;
    private final Lazy<String> printed;

    RowCondition(Database database, TableName table, SelectedTable selected) {
        this.given = selected.filter();
        this.printed =
                new Lazy<>(() -> print(database, table, selected.published().get()));
    }

    String asGiven() {
        return given;
    }

    /** The first call must be outside a transaction. */
    String on(String row) {
        return "(" + printed.get().replace(alias + ".", row + ".") + ")";
    }

    private String print(Database database, TableName table, String condition) {
        String view = "pgtandem." + alias;
        // With a second relation in FROM, every version qualifies the columns.
        String other = alias + "_other";
        AtomicReference<String> definition = new AtomicReference<>("");
        database.tentatively(() -> OwnSchema.withoutEventTriggers(database, () -> {
            database.execute("SET LOCAL lock_timeout = 0; CREATE VIEW " + view + " AS SELECT FROM ONLY " + table.sql()
                    + " " + alias + ", (SELECT) " + other + " WHERE (" + condition + ")");
            definition.set(database.text("SELECT pg_get_viewdef(?::regclass)", view));
        }));
        String text = definition.toString();
        return text.substring(text.indexOf("WHERE ", text.indexOf(other)) + "WHERE ".length(), text.lastIndexOf(';'));
    }
}
