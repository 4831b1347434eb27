/**
 * Writes many row changes with few statements, with the same result as applying them in order. A {@code BatchBuilder}
 * collects changes into a {@code WriteBatch}, a {@code PreparedWrite} is one strategy for writing the batch, and a
 * {@code BatchWriter} wraps the connection on which it runs. Subscriptions and the sink both use this package, so it
 * does not access any subscription's stores.
 */
@NullMarked
package org.pgtandem.internal.target.write;

import org.jspecify.annotations.NullMarked;
