/** Applies a stream's jsonl records to a target database, for the Kafka sink connector. */
@NullMarked
package org.pgtandem.internal.sink;

import org.jspecify.annotations.NullMarked;
