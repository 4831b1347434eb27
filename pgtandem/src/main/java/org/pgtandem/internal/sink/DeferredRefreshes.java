package org.pgtandem.internal.sink;

import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.schema.ModelEntries;
import org.pgtandem.internal.util.JsonObject;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tracks materialized views that were populated before all the rows that they read had arrived. They are refreshed
 * after every snapshot, until a snapshot leaves no table to a later one. Waiting for that last snapshot would not do:
 * the remaining table may be dropped, and then no further snapshot follows.
 */
final class DeferredRefreshes {
    private static final Logger LOG = LoggerFactory.getLogger(DeferredRefreshes.class);

    /**
     * Records a view for a later refresh. While any view is recorded, each view that is populated later is recorded
     * too, because it may read the earlier one.
     */
    private static final String REMEMBER = """
            INSERT INTO pgtandem.sink_views (topic, relation, ddl)
            SELECT ?, oid, ? FROM pg_class WHERE relkind = 'm' AND oid IN (SELECT to_regclass(unnest(?::text[])))
              AND (? OR EXISTS (SELECT FROM pgtandem.sink_views WHERE topic = ?))
            """;

    /** A view from the schema's description has a note of settings in place of an event, and is due although it has no rows. */
    private static final String DUE = """
            SELECT pg_get_userbyid(relowner), 'REFRESH MATERIALIZED VIEW ' || relation, ddl
            FROM pgtandem.sink_views JOIN pg_class c ON c.oid = relation
            WHERE topic = ? AND (relispopulated OR starts_with(ddl, '{"note"')) ORDER BY number
            """;

    private final PgConnection target;
    private final String topic;

    DeferredRefreshes(PgConnection target, String topic) {
        this.target = target;
        this.topic = topic;
    }

    /** Records the view that a DDL event populated, if it needs a later refresh. Call it after DDL. */
    void recordIfNeeded(JsonObject ddl, String text) {
        if (ddl.text("command").matches("(CREATE|REFRESH) MATERIALIZED VIEW")) {
            target.update(
                    REMEMBER,
                    topic,
                    text,
                    ddl.textArray("relations"),
                    !ddl.textArray("superseded").isEmpty(),
                    topic);
        }
    }

    /**
     * Records the views that were created without rows from the schema's description.
     *
     * @param views their names, each after those that it reads
     */
    void recordUnfilled(List<String> views, Map<String, String> settings) {
        String note = ModelEntries.note(ModelEntries.SETTINGS, settings);
        views.forEach(view -> target.update(REMEMBER, topic, note, List.of(view), true, topic));
    }

    /**
     * Refreshes the recorded views. Each uses the settings with which the source populated it, because its rows can
     * depend on the time zone.
     */
    void refresh(boolean tablesRemain) {
        for (Map.Entry<OwnerStatement, JsonObject> view :
                target.query(DUE, row -> Map.entry(new OwnerStatement(row), JsonObject.parse(row.text(3))), topic)) {
            try {
                target.inSavepoint(() -> view.getKey()
                        .run(
                                target,
                                view.getValue()
                                        .object(view.getValue().has("note") ? "texts" : "settings")
                                        .asTextMap()));
            } catch (DatabaseException failure) {
                if (!tablesRemain || failure.isTransientOrDiskFull()) {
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
