/** The {@code verify} command, which compares both databases at one point of the stream. */
@NullMarked
package org.pgtandem.internal.subscription.verify;

import org.jspecify.annotations.NullMarked;
