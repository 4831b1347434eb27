package org.pgtandem.model;

/**
 * One record of a topic, as input for a {@link org.pgtandem.TopicSink}.
 *
 * @param offset the record's offset in the topic. Offsets increase, but need not be consecutive
 * @param streamId identifies the stream that wrote the record. In Kafka, this is the header {@code pgtandem-stream}
 * @param number the record's consecutive number within that stream, from 0. In Kafka, this is the header
 *     {@code pgtandem-number}
 * @param line one line in the {@code jsonl} format
 */
public record TopicRecord(long offset, String streamId, long number, String line) {}
