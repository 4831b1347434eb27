package org.pgtandem.kafka;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/** What takes records to Kafka and keeps a stream's progress there. For the stream's own thread. */
interface Transport {
    /**
     * Shuts out any earlier writer, and returns what it last committed.
     *
     * @param check throws if that is not for this stream; it is asked before anybody is shut out
     */
    Optional<Progress> open(Consumer<Optional<Progress>> check);

    /** Returns once the records, which may be none, and the progress have been committed in one Kafka transaction. */
    void commit(List<Outgoing> records, Progress progress);

    /** The cluster's topics, as far as it can tell. Call after {@link #open}. */
    Set<String> existingTopics();

    /** No record of more bytes can be sent. */
    int largestRecord();

    /** Where the progress is kept, for errors. */
    String place();

    /** How the user discards the progress, for errors. */
    String howToReset();

    void close();
}
