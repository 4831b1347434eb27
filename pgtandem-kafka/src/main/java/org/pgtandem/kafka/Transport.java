package org.pgtandem.kafka;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/** Sends records to Kafka and stores a stream's progress there. Only the stream's thread calls these methods. */
interface Transport {
    /**
     * Fences any earlier writer, and returns the progress that it last committed.
     *
     * @param check throws if the progress does not belong to this stream. It is called before any writer is fenced
     */
    Optional<Progress> open(Consumer<Optional<Progress>> check);

    /**
     * Commits the records and the progress in one Kafka transaction, and returns when that is done. The list may be
     * empty.
     */
    void commit(List<OutgoingRecord> records, Progress progress);

    /** Returns the cluster's topics, as far as the transport can list them. Call it after {@link #open}. */
    Set<String> existingTopics();

    /** Returns the size in bytes of the largest record that can be sent. */
    int maxRecordBytes();

    /** Returns where the progress is stored, for error messages. */
    String location();

    /** Returns how the user can discard the progress, for error messages. */
    String howToReset();

    void close();
}
