package org.pgtandem.model;

/**
 * One record of a topic, for a {@link org.pgtandem.TopicSink}.
 *
 * @param offset where it is in the topic. Offsets increase, and may have gaps
 * @param streamId identifies the stream that wrote it. In Kafka, this is the header {@code pgtandem-stream}
 * @param number counts that stream's records, from 0 and without gaps. In Kafka, this is the header {@code pgtandem-number}
 * @param line one line of the format {@code jsonl}
 */
public record TopicRecord(long offset, String streamId, long number, String line) {}
