package org.pgtandem.internal.sink;

import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.storage.OwnSchema;

/**
 * Reads and writes the state that a target stores for one topic: its position and its table definitions. The state is
 * written in the same transaction as the rows.
 */
public final class SinkStore {
    /**
     * Identifies the next record to apply.
     *
     * @param stream the id of the stream that wrote the earlier records; empty before the first record
     */
    public record TopicPosition(String stream, long offset, long number) {}

    private final PgConnection target;
    private final String topic;

    public SinkStore(PgConnection target, String topic) {
        this.target = target;
        this.topic = topic;
    }

    /**
     * Returns the stored position. If there is none, it stores and returns the start of the topic. Call it outside a
     * transaction.
     */
    public TopicPosition load() {
        target.inTransaction(() -> {
            OwnSchema.SINK_FORMAT.createIfMissing(target);
            target.update("INSERT INTO pgtandem.sinks (topic) VALUES (?) ON CONFLICT DO NOTHING", topic);
        });
        return target.query(
                        "SELECT stream, next_offset, next_number FROM pgtandem.sinks WHERE topic = ?",
                        row -> new TopicPosition(row.text(1), row.number(2), row.number(3)),
                        topic)
                .get(0);
    }

    /** Advances the stored position. Throws a transient failure if the stored position is no longer {@code from}. */
    public void advance(TopicPosition from, TopicPosition to, @Nullable String sourceTime) {
        long moved = target.update("""
                UPDATE pgtandem.sinks SET stream = ?, next_offset = ?, next_number = ?,
                                          source_time = coalesce(?::timestamptz, source_time)
                WHERE topic = ? AND next_number = ?
                """, to.stream(), to.offset(), to.number(), sourceTime, topic, from.number());
        if (moved != 1) {
            throw Failures.transientFailure("the stored offset of topic " + topic + " was changed by somebody else");
        }
    }

    /** Returns the most recent {@code definition} line for a table of this name. */
    public Optional<String> definition(TargetName table) {
        return target.queryFirst(
                "SELECT definition FROM pgtandem.sink_tables WHERE topic = ? AND schema_name = ? AND table_name = ?",
                row -> row.text(1),
                topic,
                table.schema(),
                table.name());
    }

    /** Returns the most recently stored definition that includes the source's settings. */
    public Optional<String> lastDefinitionWithSettings() {
        return target.queryFirst(
                "SELECT definition FROM pgtandem.sink_tables WHERE topic = ? AND strpos(definition, '\"settings\":{') > 0 ORDER BY age(xmin) LIMIT 1",
                row -> row.text(1),
                topic);
    }

    public void define(TargetName table, String line) {
        target.update("""
                INSERT INTO pgtandem.sink_tables VALUES (?, ?, ?, ?)
                ON CONFLICT (topic, schema_name, table_name) DO UPDATE SET definition = excluded.definition
                """, topic, table.schema(), table.name(), line);
    }

    /** Returns another topic that has delivered rows for a table of this name, if there is one. */
    public Optional<String> otherTopicOf(TargetName table) {
        return target.queryFirst(
                "SELECT topic FROM pgtandem.sink_tables WHERE schema_name = ? AND table_name = ? AND topic <> ?",
                row -> row.text(1),
                table.schema(),
                table.name(),
                topic);
    }
}
