/**
 * Writes many row changes as few statements, with the same result as applying them in order. A {@code BatchBuilder}
 * collects changes into a {@code WriteBatch}, a {@code PreparedWrite} is one way of writing that, and a {@code BatchWriter}
 * is the connection on which it runs. Subscriptions and the sink both use this package, so it reads and writes no
 * subscription's stores.
 */
@NullMarked
package org.pgtandem.internal.target.write;

import org.jspecify.annotations.NullMarked;
