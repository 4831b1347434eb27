package org.pgtandem.kafka;

import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.output.Change;
import org.pgtandem.output.RecordOutput;
import org.pgtandem.output.TableDefinition;

/**
 * The output to which a format writes. It turns the bytes into numbered records, and holds those until {@link #take} is
 * called.
 */
final class RecordBatch extends OutputStream implements RecordOutput {
    /** The approximate heap bytes that a record needs in addition to its content. */
    private static final int OVERHEAD = 200;

    private final TopicNames topics;
    private final int maxRecordBytes;
    private ByteArrayOutputStream written = new ByteArrayOutputStream();
    private List<OutgoingRecord> records = new ArrayList<>();
    private long heapBytes;
    private long number;
    private String stream = "";
    private boolean discarding;
    private long length;

    RecordBatch(TopicNames topics, int maxRecordBytes) {
        this.topics = topics;
        this.maxRecordBytes = maxRecordBytes;
    }

    static PgtandemException tooLarge(@Nullable TableDefinition table, long bytes) {
        return PgtandemException.blocked(Problem.of(
                "a record " + (table == null ? "" : "of table " + table + " ") + "is too large for Kafka",
                "It has " + bytes + " bytes. Nothing after it has been written.",
                "Raise the producer's max.request.size and the topic's max.message.bytes, and start again."
                        + (table == null
                                ? " With wal2json, format-version=2 has no record for a whole transaction."
                                : "")));
    }

    void resumeFrom(String streamId, long nextNumber) {
        stream = streamId;
        number = nextNumber;
    }

    /**
     * Sets whether output is discarded, as it is for repeated events that the format must see but Kafka already has.
     */
    void setDiscarding(boolean discarding) {
        this.discarding = discarding;
    }

    long nextNumber() {
        return number;
    }

    long heapBytes() {
        return heapBytes;
    }

    List<OutgoingRecord> take() {
        List<OutgoingRecord> taken = records;
        records = new ArrayList<>();
        heapBytes = 0;
        return taken;
    }

    @Override
    public void write(int oneByte) {
        if (++length <= maxRecordBytes) {
            written.write(oneByte);
        }
    }

    /**
     * Appends bytes to the current record. Bytes beyond the size limit are only counted, so that an oversized record
     * causes an error with its size instead of filling the heap.
     */
    @Override
    public void write(byte[] bytes, int offset, int count) {
        length += count;
        if (length <= maxRecordBytes) {
            written.write(bytes, offset, count);
        }
    }

    @Override
    public void end(@Nullable TableDefinition table) {
        end(table, null);
    }

    /**
     * Ends the current record.
     *
     * @param row the change whose key the record gets, or null for no key
     */
    void end(@Nullable TableDefinition table, @Nullable Change row) {
        if (length > 0 && !discarding) {
            if (length > maxRecordBytes) {
                throw tooLarge(table, length);
            }
            add(table, row == null ? null : RowKeys.of(row), written.toByteArray(), Map.of());
        }
        if (length > 1 << 20) {
            written = new ByteArrayOutputStream();
        }
        written.reset();
        length = 0;
    }

    @Override
    public void add(
            @Nullable TableDefinition table,
            byte @Nullable [] key,
            byte @Nullable [] value,
            Map<String, String> headers) {
        if (discarding) {
            return;
        }
        Map<String, String> all = new LinkedHashMap<>(headers);
        all.put(RecordHeaders.STREAM, stream);
        all.put(RecordHeaders.NUMBER, Long.toString(number++));
        OutgoingRecord record = new OutgoingRecord(topics.of(table), key, value, all, table);
        long size = record.size();
        if (size > maxRecordBytes) {
            throw tooLarge(table, size);
        }
        records.add(record);
        heapBytes += size + OVERHEAD;
    }
}
