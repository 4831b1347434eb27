package org.pgtandem.kafka.sink;

import java.nio.charset.StandardCharsets;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.header.Header;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;
import org.pgtandem.kafka.RecordHeaders;
import org.pgtandem.model.TopicRecord;

/**
 * Converts Kafka Connect's records to {@link TopicRecord}. It works with any converter that yields the unchanged bytes
 * or text.
 */
final class TopicRecords {
    private TopicRecords() {}

    static TopicRecord of(SinkRecord record) {
        if (!(record.value() instanceof byte[] || record.value() instanceof String)) {
            throw refusal(
                    record,
                    "has no text. Set value.converter to org.apache.kafka.connect.converters.ByteArrayConverter, and read a topic in the jsonl format.");
        }
        try {
            return new TopicRecord(
                    record.originalKafkaOffset(),
                    header(record, RecordHeaders.STREAM),
                    Long.parseLong(header(record, RecordHeaders.NUMBER)),
                    text(record.value()));
        } catch (NumberFormatException notOurs) {
            throw refusal(record, "has a header " + RecordHeaders.NUMBER + " that is no number.");
        }
    }

    private static String header(SinkRecord record, String name) {
        Header header = record.headers().lastWithName(name);
        if (header == null) {
            throw refusal(record, "has no header " + name + ". Only pgtandem may write to the topic.");
        }
        return text(header.value());
    }

    private static String text(@Nullable Object value) {
        return value instanceof byte[] bytes ? new String(bytes, StandardCharsets.UTF_8) : String.valueOf(value);
    }

    private static DataException refusal(SinkRecord record, String fault) {
        return new DataException("the record at offset " + record.originalKafkaOffset() + " of topic "
                + record.originalTopic() + " " + fault);
    }
}
