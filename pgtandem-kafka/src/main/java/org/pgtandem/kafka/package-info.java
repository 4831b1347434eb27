/** Writes streams to Kafka, either directly with a producer or as a Kafka Connect source connector. */
@NullMarked
package org.pgtandem.kafka;

import org.jspecify.annotations.NullMarked;
