package org.pgtandem.internal.sink;

/**
 * One record of a topic.
 *
 * @param offset its place in the topic, where there may be gaps
 * @param stream tells the stream that wrote it from any other
 * @param number its place among that stream's records, from 0 and without gaps
 * @param line one line of jsonl
 */
public record TopicRecord(long offset, String stream, long number, String line) {}
