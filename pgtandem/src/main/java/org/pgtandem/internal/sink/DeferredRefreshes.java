package org.pgtandem.internal.sink;

import java.util.Map;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Materialized views that were filled while rows that they read were still to come. They are refreshed after each
 * snapshot, until one leaves no table behind: a table that does may be dropped, and then no other snapshot follows.
 */
final class DeferredRefreshes {
    private static final Logger LOG = LoggerFactory.getLogger(DeferredRefreshes.class);

    /** While one waits, so does each that is filled after it, since that may read it. */
    private static final String REMEMBER = """
            INSERT INTO pgtandem.sink_views (topic, relation, ddl)
            SELECT ?, oid, ? FROM pg_class WHERE relkind = 'm' AND oid IN (SELECT to_regclass(unnest(?::text[])))
              AND (? OR EXISTS (SELECT FROM pgtandem.sink_views WHERE topic = ?))
            """;

    private static final String DUE = """
            SELECT pg_get_userbyid(relowner), 'REFRESH MATERIALIZED VIEW ' || relation, ddl
            FROM pgtandem.sink_views JOIN pg_class c ON c.oid = relation WHERE topic = ? AND relispopulated ORDER BY number
            """;

    private final PgConnection target;
    private final String topic;

    DeferredRefreshes(PgConnection target, String topic) {
        this.target = target;
        this.topic = topic;
    }

    /** Call after DDL. */
    void note(JsonEvent ddl, String text) {
        if (ddl.text("command").matches("(CREATE|REFRESH) MATERIALIZED VIEW")) {
            target.update(
                    REMEMBER,
                    topic,
                    text,
                    ddl.texts("relations"),
                    !ddl.texts("superseded").isEmpty(),
                    topic);
        }
    }

    /** Each under the settings with which the source filled it, since its rows can depend on the time zone. */
    void refresh(boolean tablesRemain) {
        for (Map.Entry<OwnerStatement, JsonEvent> view :
                target.query(DUE, row -> Map.entry(new OwnerStatement(row), JsonEvent.parse(row.text(3))), topic)) {
            try {
                target.inSavepoint(() -> view.getKey()
                        .run(target, view.getValue().object("settings").asTexts()));
            } catch (DatabaseException failure) {
                if (!tablesRemain || failure.isPassing()) {
                    throw failure;
                }
                LOG.warn("a materialized view waits for the next snapshot: {}", failure.explanation());
            }
        }
        if (!tablesRemain) {
            target.update("DELETE FROM pgtandem.sink_views WHERE topic = ?", topic);
        }
    }
}
