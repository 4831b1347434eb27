package org.pgtandem.internal.stream.format;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import io.debezium.engine.format.KeyValueHeaderChangeEventFormat;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BooleanSupplier;
import org.pgtandem.testing.Db;

/** Debezium's embedded engine, reading a database on a thread of its own into a list that any thread may read. */
final class RealDebezium implements AutoCloseable {
    private static final String LAST_MESSAGE = "the end";

    private final Db db;
    private final List<JsonNode> records = new CopyOnWriteArrayList<>();
    private final DebeziumEngine<ChangeEvent<String, String>> engine;
    private final Thread thread;
    private volatile Throwable failure;
    private volatile boolean atEnd;

    RealDebezium(Db db, Map<String, String> options) {
        this.db = db;
        engine = DebeziumEngine.create(KeyValueHeaderChangeEventFormat.of(Json.class, Json.class, Json.class))
                .using(settings(db, options))
                .using((DebeziumEngine.CompletionCallback) (success, message, error) -> failure = error)
                .notifying(this::receive)
                .build();
        thread = new Thread(engine, "debezium");
        thread.start();
    }

    void awaitSnapshot() {
        await(() -> db.sql("SELECT count(*) FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid"
                        + " WHERE state <> 'startup' AND slot_name = '" + db.name() + "'")
                .equals("1"));
    }

    /** The records of all that has committed, in the shape of our format's lines. */
    List<JsonNode> records() {
        db.sql("SELECT pg_logical_emit_message(true, '" + LAST_MESSAGE + "', '')");
        await(() -> atEnd);
        return records;
    }

    @Override
    public void close() throws IOException, InterruptedException {
        if (failure == null) {
            engine.close();
        }
        thread.join();
    }

    private void await(BooleanSupplier condition) {
        eventually(() -> assertThat(failure != null || condition.getAsBoolean()).isTrue());
        if (failure != null) {
            throw new AssertionError("Debezium stopped", failure);
        }
    }

    private void receive(ChangeEvent<String, String> event) {
        ObjectNode record = DebeziumComparison.JSON.createObjectNode().put("topic", event.destination());
        record.set("key", DebeziumComparison.parse(event.key()));
        record.set("value", DebeziumComparison.parse(event.value()));
        ObjectNode headers = record.putObject("headers");
        event.<String>headers()
                .forEach(header -> headers.set(header.getKey(), DebeziumComparison.parse(header.getValue())));
        records.add(record);
        atEnd |= String.valueOf(event.key()).contains(LAST_MESSAGE);
    }

    private static Properties settings(Db db, Map<String, String> options) {
        Properties settings = new Properties();
        settings.put("name", db.name());
        settings.put("connector.class", "io.debezium.connector.postgresql.PostgresConnector");
        settings.put("offset.storage", "org.apache.kafka.connect.storage.MemoryOffsetBackingStore");
        settings.put("database.hostname", "127.0.0.1");
        settings.put("database.port", String.valueOf(db.server().port()));
        settings.put("database.user", db.user());
        settings.put("database.dbname", db.name());
        settings.put("plugin.name", "pgoutput");
        settings.put("slot.name", db.name());
        settings.put("publication.autocreate.mode", "filtered");

        settings.put("message.prefix.exclude.list", "pgtandem");
        settings.put("poll.interval.ms", "20");
        settings.put("errors.max.retries", "0");
        options.forEach(
                (name, value) -> settings.put(name.equals("schemas.enable") ? "converter." + name : name, value));
        return settings;
    }
}
