/** Stores the stream on the target while it cannot be applied, so that the source can discard its WAL. */
@NullMarked
package org.pgtandem.internal.subscription.parking;

import org.jspecify.annotations.NullMarked;
