package org.pgtandem.internal.sink;

import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.storage.OwnSchema;

/** What a target remembers of one topic. All of it is written in the transaction that holds the rows. */
public final class SinkStore {
    /**
     * The next record to apply.
     *
     * @param stream the stream that wrote the earlier ones; empty before the first
     */
    public record Place(String stream, long offset, long number) {}

    private final PgConnection target;
    private final String topic;

    public SinkStore(PgConnection target, String topic) {
        this.target = target;
        this.topic = topic;
    }

    /** Begins at the topic's start, if nothing is stored. Call outside a transaction. */
    public Place load() {
        target.inTransaction(() -> {
            OwnSchema.OF_SINKS.createIfMissing(target);
            target.update("INSERT INTO pgtandem.sinks (topic) VALUES (?) ON CONFLICT DO NOTHING", topic);
        });
        return target.query(
                        "SELECT stream, next_offset, next_number FROM pgtandem.sinks WHERE topic = ?",
                        row -> new Place(row.text(1), row.number(2), row.number(3)),
                        topic)
                .get(0);
    }

    /** Fails unless the stored place is still the one that the caller began from. */
    public void move(Place from, Place to, @Nullable String sourceTime) {
        long moved = target.update("""
                UPDATE pgtandem.sinks SET stream = ?, next_offset = ?, next_number = ?,
                                          source_time = coalesce(?::timestamptz, source_time)
                WHERE topic = ? AND next_number = ?
                """, to.stream(), to.offset(), to.number(), sourceTime, topic, from.number());
        if (moved != 1) {
            throw Failures.transientFailure("the stored offset of topic " + topic + " was changed by somebody else");
        }
    }

    /** The last line that described a table of this name. */
    public Optional<String> definition(TargetName table) {
        return target.queryFirst(
                "SELECT definition FROM pgtandem.sink_tables WHERE topic = ? AND schema_name = ? AND table_name = ?",
                row -> row.text(1),
                topic,
                table.schema(),
                table.name());
    }

    /** The definition that was stored last among those that have the source's settings. */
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

    /** Another topic that has had rows for a table of this name. */
    public Optional<String> otherTopicOf(TargetName table) {
        return target.queryFirst(
                "SELECT topic FROM pgtandem.sink_tables WHERE schema_name = ? AND table_name = ? AND topic <> ?",
                row -> row.text(1),
                table.schema(),
                table.name(),
                topic);
    }
}
