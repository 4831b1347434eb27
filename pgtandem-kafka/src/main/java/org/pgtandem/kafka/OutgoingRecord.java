package org.pgtandem.kafka;

import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.pgtandem.output.TableDefinition;

/**
 * A record that is to be sent to Kafka.
 *
 * @param table the table that the record is about, for error messages
 */
@SuppressWarnings("ArrayRecordComponent") // Kafka's clients take arrays, and nothing compares these.
record OutgoingRecord(
        String topic,
        byte @Nullable [] key,
        byte @Nullable [] value,
        Map<String, String> headers,
        @Nullable TableDefinition table) {
    /**
     * Returns partition 0 for a record without a key, and otherwise null to let Kafka choose. Kafka would spread
     * keyless records over the partitions, which loses their order.
     */
    @Nullable
    Integer partition() {
        return key == null ? Integer.valueOf(0) : null;
    }

    long size() {
        long size = (key == null ? 0L : key.length) + (value == null ? 0L : value.length);
        for (Map.Entry<String, String> header : headers.entrySet()) {
            size += header.getKey().length() + header.getValue().length();
        }
        return size;
    }
}
