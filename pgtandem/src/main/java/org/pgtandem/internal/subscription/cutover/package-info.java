/** The {@code cutover} command, which makes the target the primary and can replicate back from it. */
@NullMarked
package org.pgtandem.internal.subscription.cutover;

import org.jspecify.annotations.NullMarked;
